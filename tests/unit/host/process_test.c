#include "unit.h"

#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "host/runtimes/table.h"

static const char stat_line[] =
	"42 (a) R 7 (b) S 41 42 42 0 -1 4194304 90 0 3 0 200 50 0 0 20 0 1 0 12345 9 9 9 4198400 9";

TEST(a_name_may_look_like_the_fields_after_it)
{
	struct task_stat stat;

	assert_true(process_parse_stat(stat_line, &stat));
	assert_string_equal(stat.name, "a) R 7 (b");
	assert_int_equal(stat.state, 'S');
	assert_int_equal(stat.parent, 41);
	assert_int_equal(stat.minor_faults, 90);
	assert_int_equal(stat.major_faults, 3);
	assert_int_equal(stat.user_ns, 4 * stat.system_ns);
}

TEST(a_line_that_is_cut_short_is_refused)
{
	struct task_stat stat;

	for (const char *end = strstr(stat_line, "12345"); end >= stat_line; end--) {
		AUTO_FREE char *start = alloc_copy(stat_line, end - stat_line);

		assert_false(process_parse_stat(start, &stat));
	}
}

TEST(a_child_is_listed_and_described)
{
	CLEANUP(process_facts_free) struct process_facts facts;
	pid_list pids = {0};
	pid_t child = fork();

	if (!child)
		_exit(pause());
	process_list_descendants(getpid(), &pids);
	process_describe(child, &facts);
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
	assert_int_equal(pids.count, 1);
	array_each (pid, &pids)
		assert_int_equal(*pid, child);
	assert_string_equal(facts.program, "host_process_test");
	array_free(&pids);
}

static char *image_of(const struct runtime *runtime, struct words command)
{
	CLEANUP(container_view_free) struct container_view view = {0};

	array_push(&view.commands, command);
	return runtime->image(&view);
}

TEST(the_image_is_found_among_a_runtimes_options)
{
	assert_made(image_of(&charliecloud_runtime,
			     WORDS("ch-run", "-tb", "/a:/b", "--cd", "/b", "img", "--", "ls")),
		    "img");
	assert_made(
		image_of(&charliecloud_runtime, WORDS("ch-run", "-b/a:/b", "-w", "img.sqfs", "ls")),
		"img.sqfs");
	assert_made(image_of(&bubblewrap_runtime,
			     WORDS("bwrap", "--bind", "/", "/host", "--ro-bind", "/img", "/")),
		    "/img");
	assert_null(
		image_of(&bubblewrap_runtime, WORDS("bwrap", "--ro-bind", "/usr", "/usr", "ls")));
	assert_null(image_of(&charliecloud_runtime, WORDS("ch-run", "-", "-b")));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_name_may_look_like_the_fields_after_it),
		cmocka_unit_test(a_line_that_is_cut_short_is_refused),
		cmocka_unit_test(a_child_is_listed_and_described),
		cmocka_unit_test(the_image_is_found_among_a_runtimes_options),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
