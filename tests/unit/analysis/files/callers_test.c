#include "unit.h"

#include <errno.h>
#include <string.h>

#include "analysis/code/user_code.h"
#include "analysis/files/callers.h"

#define TREE(name) CLEANUP(code_paths_free) struct code_paths name = tree_new()

struct test_frame {
	const char *name, *place; /* the object, or a Python file */
	enum role role;
};

static struct code_paths tree_new(void)
{
	struct code_paths tree = {0};

	array_push(&tree.functions, {.name = alloc_string(UNKNOWN_FUNCTION)});
	array_push(&tree.frames, {0});
	array_push(&tree.paths, {0});
	return tree;
}

/* The frames run from the outermost. Each becomes a function of its own. */
static int32_t add_stack(struct code_paths *tree, const struct test_frame *frames)
{
	int32_t parent = 0, python = 0, application = 0;
	bool is_in_mpi = false;

	for (; frames->name; frames++) {
		int32_t id = tree->paths.count;
		bool is_python = frames->place && strpbrk(frames->place, "/<");

		array_push(&tree->functions,
			   {.name = alloc_string(frames->name),
			    .owner = is_python ? code_owner_of_python(frames->place) : OWNER_USER,
			    .object = is_python ? NULL : frames->place,
			    .file = is_python ? frames->place : NULL,
			    .language = is_python ? LANGUAGE_PYTHON : LANGUAGE_NATIVE,
			    .role = frames->role,
			    .is_named = frames->place && !strchr(frames->name, '+')});
		array_push(&tree->frames, {.function = id});
		python = is_python ? id : python;
		is_in_mpi |= frames->role >= ROLE_MPI;
		application = is_in_mpi || frames->role || !frames->place ? application : id;
		array_push(&tree->paths,
			   {.parent = parent, .frame = id, .application = python ?: application});
		parent = id;
	}
	return parent;
}

#define STACK(tree, ...) add_stack(tree, (struct test_frame[]){__VA_ARGS__, {0}})

static const struct test_frame main_frame = {"main", "app"},
			       write_frame = {"write", "libc.so.6", ROLE_SYSTEM};

static const char *caller_of(const struct code_paths *tree, int32_t path)
{
	return tree->functions.items[tree->frames.items[user_frame_of(tree, path)].function].name;
}

#define assert_caller(expected, ...)                                                               \
	do {                                                                                       \
		TREE(tree);                                                                        \
		assert_string_equal(caller_of(&tree, STACK(&tree, __VA_ARGS__)), expected);        \
	} while (0)

TEST(libraries_are_skipped)
{
	assert_caller("dump", main_frame, {"dump", "libsolver.so"},
		      {"H5Dwrite", "libhdf5_openmpi.so.103"},
		      {"MPI_File_write_at", "libmpi.so.40", ROLE_MPI_IO},
		      {"llapi_write", "liblustreapi.so"}, write_frame);
	assert_caller("dump", main_frame, {"dump", "app"}, {"H5Dwrite", "app"},
		      {"H5FD_write", "app"}, {"fwrite", "app"}, {"_IO_file_write", "app"},
		      {"__libc_write", "app"});
	assert_caller("save", {"<module>", "/home/a/run.py"}, {"save", "/home/a/lib/output.py"},
		      {"to_csv", "/env/lib/python3.12/site-packages/pandas/core/generic.py"},
		      {"write", "/env/lib/python3.12/gzip.py"}, write_frame);
	assert_caller("work", {"run", "/usr/lib/python3.11/threading.py"},
		      {"work", "/usr/lib/python3/dist-packages/tool.py"},
		      {"exists", "<frozen genericpath>"}, write_frame);
}

TEST(a_caller_that_is_not_known_is_not_guessed)
{
	assert_caller(UNKNOWN_FUNCTION, main_frame, {"app+0x1234", "app"}, write_frame);
	assert_caller(UNKNOWN_FUNCTION, main_frame, {CUT_FUNCTION}, write_frame);
	assert_caller(UNKNOWN_FUNCTION, {"<module>", "/home/a/run.py"}, {CUT_FUNCTION},
		      {"write", "/usr/lib/python3.11/gzip.py"}, write_frame);
}

static const char *top_caller(const struct file_callers *callers, struct profile_use use,
			      unsigned operations)
{
	sampled_caller_list samples = {0};
	struct ranked_caller caller;

	file_callers_collect(callers, &use, operations, &samples);

	size_t count = file_callers_rank(callers, &samples, &caller, 1);

	array_free(&samples);
	return count ? caller.function->name : "none";
}

TEST(only_the_samples_of_those_calls_on_that_file_count)
{
	static const struct {
		const char *name;
		struct profile_stack_sample sample;
	} calls[] = {
		{"bulk", {.path = 1, .operation = OPERATION_WRITE, .is_large = true, .ns = 900}},
		{"trickle", {.path = 1, .operation = OPERATION_WRITE, .ns = 5}},
		{"commit", {.path = 1, .operation = OPERATION_SYNC, .ns = 5}},
		{"probe", {.path = 1, .operation = OPERATION_STAT, .has_failed = true, .ns = 999}},
		{"other", {.path = 2, .operation = OPERATION_SYNC, .ns = 999}},
		{"app+0x10", {.path = 3, .operation = OPERATION_READ, .ns = 999}},
		{"rare", {.path = 3, .operation = OPERATION_READ, .ns = 5}},
	};
	CLEANUP(profile_free) struct profile *profile = alloc_zeroed(1, sizeof(*profile));
	TREE(tree);

	array_push(&profile->threads, {.id = 1, .process = 1});
	tree.path_of_node = alloc_zeroed(COUNT_OF(calls) + 1, sizeof(int32_t));
	for (size_t i = 0; i < COUNT_OF(calls); i++) {
		struct profile_stack_sample *sample =
			array_push(&profile->call_tree.samples, calls[i].sample);

		sample->thread = 1;
		sample->node = i + 1;
		tree.path_of_node[i + 1] = STACK(&tree, {calls[i].name, "app"}, write_frame);
	}

	CLEANUP(file_callers_free) struct file_callers callers = file_callers_find(profile, &tree);
	struct profile_use use = {.name = 1, .process = 1};

	assert_string_equal(top_caller(&callers, use, ALL_OPERATIONS), "bulk");
	assert_string_equal(top_caller(&callers, use, TRANSFER_OPERATIONS | ONLY_SMALL_REQUESTS),
			    "trickle");
	assert_string_equal(top_caller(&callers, use, 1U << OPERATION_SYNC), "commit");
	use.error = ENOENT;
	assert_string_equal(top_caller(&callers, use, ALL_OPERATIONS), "probe");
	use = (struct profile_use){.name = 1, .process = 2};
	assert_string_equal(top_caller(&callers, use, ALL_OPERATIONS), "none");
	use = (struct profile_use){.name = 3, .process = 1};
	assert_string_equal(top_caller(&callers, use, ALL_OPERATIONS), "none");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(libraries_are_skipped),
		cmocka_unit_test(a_caller_that_is_not_known_is_not_guessed),
		cmocka_unit_test(only_the_samples_of_those_calls_on_that_file_count),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
