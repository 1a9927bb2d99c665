#include "sampled_job.h"

#include "analysis/findings/files/call_wrappers.h"

#define CALLS 1000000
#define GO_WRITE "app/main.main;app/fmt.Fprintf;app/os.(*File).Write"
#define PYTHON_OPEN "log.py/save:3"

/* One second in a stack. */
static void spend(struct sampled_job *job, enum call call, enum operation operation,
		  const char *stack)
{
	int32_t node = job_node(job, stack);

	array_push(&job->profile->call_tree.samples,
		   {1, .state = TIME_SAMPLED, .call = call, .node = node, .path = call == CALL_FILE,
		    .operation = operation, .ns = SECOND_NS});
}

static double wrappers_s(struct sampled_job *job, enum operation operation)
{
	CLEANUP(code_paths_free)
	struct code_paths tree = code_paths_build(job->profile, &(struct libraries){0});

	job->profile->threads.items->counters[COUNTER_OPERATION + operation] = CALLS;

	AUTO_FREE struct call_wrappers *found = call_wrappers_find(
		&(struct file_table){.profile = job->profile, .callers.tree = &tree});

	return found[1].per_call_s[operation] * CALLS;
}

TEST(formatting_and_the_share_of_pipes_are_left_out)
{
	JOB(job);

	job_process(&job, NO_RANK);
	spend(&job, CALL_NONE, 0, "app/main.main;app/fmt.Fprintf");
	spend(&job, CALL_NONE, 0, GO_WRITE ";app/runtime.entersyscall");
	spend(&job, CALL_FILE, OPERATION_WRITE, GO_WRITE ";app/syscall.Syscall");
	assert_float_equal(wrappers_s(&job, OPERATION_WRITE), 1, 0.01);
	spend(&job, CALL_PIPE, 0, GO_WRITE ";app/syscall.Syscall");
	assert_float_equal(wrappers_s(&job, OPERATION_WRITE), 0.5, 0.01);
}

TEST(the_python_line_that_opens_counts_without_its_parser)
{
	JOB(job);

	job_process(&job, NO_RANK);
	spend(&job, CALL_FILE, OPERATION_OPEN, PYTHON_OPEN ";libc.so.6/open");
	spend(&job, CALL_NONE, 0, PYTHON_OPEN);
	spend(&job, CALL_NONE, 0, PYTHON_OPEN ";decoder.py/decode:7");
	spend(&job, CALL_NONE, 0, PYTHON_OPEN ";parser.so/parse");
	spend(&job, CALL_NONE, 0, "log.py/save:4");
	assert_float_equal(wrappers_s(&job, OPERATION_OPEN), 1, 0.01);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(formatting_and_the_share_of_pipes_are_left_out),
		cmocka_unit_test(the_python_line_that_opens_counts_without_its_parser),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
