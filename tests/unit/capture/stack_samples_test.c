#include "scratch_profile.h"

#include "base/clock.h"
#include "capture/thread_paths.h"

#define FUNCTIONS 4

struct recording_under_test {
	struct scratch_profile scratch;
	struct libraries libraries;
	struct cpu_limit cpu_limit;
	struct stack_samples samples;
	location_list path;
};

static void begin(struct recording_under_test *test)
{
	*test = (struct recording_under_test){.scratch = scratch_profile_create()};
	test->samples.writer = test->scratch.writer;
	test->samples.stacks = stacks_new(test->scratch.writer, &test->libraries, &test->cpu_limit);
	profile_put_number(test->scratch.writer, "wall_ns", 100 * SECOND_NS);
	profile_put_number(test->scratch.writer, "bin_ns", SECOND_NS);
	for (int i = 1; i <= FUNCTIONS; i++)
		locations_add(&test->samples.stacks->locations, i, 0, i);
}

static struct profile *end(struct recording_under_test *test)
{
	stack_samples_save(&test->samples);
	stack_samples_free(&test->samples);
	stacks_free(test->samples.stacks);
	array_free(&test->path);
	return scratch_profile_read(&test->scratch);
}

static int32_t node_of(struct recording_under_test *test, int32_t location)
{
	return call_nodes_obtain(&test->samples.stacks->nodes, &(location_list){&location, 1, 1});
}

static uint64_t innermost_offset(const struct call_tree *tree, int32_t node)
{
	return tree->locations.items[tree->nodes.items[node - 1].location - 1].offset;
}

/* Each sample has a new path, and the last function appears only late, with longer samples. */
TEST(thinning_bounds_the_size_and_keeps_each_functions_time)
{
	enum {
		SAMPLES = 90000,
		DEPTH = 12
	};
	struct recording_under_test test;
	struct seed seed = {{1, 2, 3}};
	double truth_s[FUNCTIONS + 1] = {0}, stored_s[FUNCTIONS + 1] = {0};

	begin(&test);
	for (int i = 0; i < SAMPLES; i++) {
		bool is_late = i > SAMPLES / 10 * 9;
		int32_t function =
			is_late ? FUNCTIONS : 1 + (int32_t)random_below(&seed, FUNCTIONS - 1);
		struct profile_stack_sample row = {.thread = 1,
						   .state = TIME_SAMPLED,
						   .ns = (is_late ? 5 : function) * MILLISECOND_NS};

		test.path.count = 0;
		array_push(&test.path, {function});
		for (int depth = 1; depth < DEPTH; depth++)
			array_push(&test.path, {1 + (int32_t)random_below(&seed, FUNCTIONS)});
		row.node = call_nodes_obtain(&test.samples.stacks->nodes, &test.path);
		stack_samples_add(&test.samples, &row);
		truth_s[function] += seconds(row.ns);
		if (stack_samples_need_trimming(&test.samples)) {
			stack_samples_thin(&test.samples);
			stack_samples_prune(&test.samples);
		}
	}

	CLEANUP(profile_free) struct profile *profile = end(&test);
	const struct call_tree *tree = &profile->call_tree;

	assert_in_range(tree->samples.count, 5000, 65536);
	assert_in_range(tree->nodes.count, 1, 300000);
	array_each (sample, &tree->samples)
		stored_s[innermost_offset(tree, sample->node)] += seconds(sample->ns);
	for (int function = 1; function <= FUNCTIONS; function++)
		assert_between(stored_s[function] / truth_s[function], 0.92, 1.08);
}

TEST(moving_a_buckets_time_between_paths_loses_none_and_survives_pruning)
{
	struct recording_under_test test;
	struct thread_paths paths = {0};
	struct seed seed = {{4, 5, 6}};
	int64_t now_ns = 0, due_ns[FUNCTIONS + 1] = {0};

	begin(&test);
	thread_paths_open_wait(&paths, &test.samples, 0,
			       (struct profile_stack_sample){.thread = 1,
							     .state = TIME_BLOCKED,
							     .node = node_of(&test, 1)});
	for (int i = 0; i < 300; i++) {
		struct open_wait *wait = thread_paths_find_wait(&paths, 0);
		int32_t function = 1 + (int32_t)random_below(&seed, FUNCTIONS);
		int64_t ns = 1 + (int64_t)random_below(&seed, 100 * MILLISECOND_NS);

		wait->row.ns += ns;
		wait->row.to_ns = now_ns += ns;
		wait->changed = true;
		due_ns[function] += ns;
		if (!random_below(&seed, 4))
			thread_paths_save(&paths, &test.samples, false);
		if (!random_below(&seed, 20)) {
			stack_samples_thin(&test.samples);
			thread_paths_save(&paths, &test.samples, true);
			stack_samples_prune(&test.samples);
		}
		thread_paths_move_wait(&paths, &test.samples, 0, node_of(&test, function), ns,
				       now_ns);
	}
	thread_paths_end(&paths, &test.samples);

	CLEANUP(profile_free) struct profile *profile = end(&test);

	array_each (sample, &profile->call_tree.samples) {
		assert_true(sample->ns <= sample->to_ns - sample->from_ns);
		due_ns[innermost_offset(&profile->call_tree, sample->node)] -= sample->ns;
	}
	for (int function = 1; function <= FUNCTIONS; function++)
		assert_int_equal(due_ns[function], 0);
}

TEST(more_open_waits_than_the_limit_do_not_have_each_sample_start_a_trimming)
{
	enum {
		WAITS = 80000
	};
	struct recording_under_test test;
	const struct profile_stack_sample row = {.thread = 1, .state = TIME_BLOCKED, .ns = 1000};

	begin(&test);
	for (int i = 0; i < WAITS; i++)
		stack_samples_put(&test.samples, &(int64_t){0}, &row);
	assert_true(stack_samples_need_trimming(&test.samples));
	stack_samples_thin(&test.samples);
	stack_samples_add(&test.samples, &row);
	assert_false(stack_samples_need_trimming(&test.samples));
	profile_free(&(struct profile *){end(&test)});
}

TEST(a_path_that_is_too_long_keeps_both_ends_and_is_marked_as_cut)
{
	struct recording_under_test test;

	begin(&test);
	array_push(&test.path, {3});
	for (int depth = 0; depth < 5000; depth++)
		array_push(&test.path, {1 + depth % 2});
	array_push(&test.path, {4});
	call_nodes_obtain(&test.samples.stacks->nodes, &test.path);

	CLEANUP(profile_free) struct profile *profile = end(&test);
	const struct call_tree *tree = &profile->call_tree;
	int cuts = 0;

	array_each (node, &tree->nodes)
		cuts += node->location == LOCATION_CUT;
	assert_int_equal(cuts, 1);
	assert_in_range(tree->nodes.count, 1000, 2100);
	assert_int_equal(innermost_offset(tree, 1), 4);
	assert_int_equal(innermost_offset(tree, tree->nodes.count), 3);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(thinning_bounds_the_size_and_keeps_each_functions_time),
		cmocka_unit_test(
			moving_a_buckets_time_between_paths_loses_none_and_survives_pruning),
		cmocka_unit_test(
			more_open_waits_than_the_limit_do_not_have_each_sample_start_a_trimming),
		cmocka_unit_test(a_path_that_is_too_long_keeps_both_ends_and_is_marked_as_cut),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
