#include "report/functions.h"

#include "sampled_job.h"

static char *text_of(const struct sampled_job *job, struct function_query query)
{
	CLEANUP(function_table_free)
	struct function_table table = function_table_build(&job->details.code, &query);
	char *text;
	size_t size;
	FILE *stream = alloc_checked(open_memstream(&text, &size));

	functions_print(&table, &query, FORMAT_TEXT, stream);
	fclose(stream);
	for (const char *line = text; *line; line += strcspn(line, "\n") + 1)
		assert_true(strcspn(line, "\n") < 80);
	return text;
}

static bool prints(const struct sampled_job *job, struct function_query query, const char *part)
{
	AUTO_FREE char *text = text_of(job, query);

	return strstr(text, part);
}

static void add_worker(struct sampled_job *job, int rank, const char *stack)
{
	int32_t thread = job_process(job, rank);

	for (int bin = 0; bin < JOB_BINS; bin++)
		job_run(job, thread, bin, 1, WORK_SCALAR, stack);
}

TEST(waiting_outside_the_budget_is_noted_and_can_be_added)
{
	JOB(job);

	add_worker(&job, NO_RANK, "app/solve:3");
	job_wait(&job, job_process(&job, NO_RANK), 0, 6, CALL_PIPE, "app/flush:5;libc.so.6/read");
	job_wait(&job, job_process(&job, NO_RANK), 0, 8, CALL_SLEEP, "libc.so.6/poll");
	job_analyse(&job);
	assert_true(
		prints(&job, ALL_FUNCTIONS,
		       "14.0 s of waiting left out, 6.0 s in flush (app.c:5): use --all-waits"));
	assert_made(job_pick(&job, ALL_FUNCTIONS, "name total_s"), "'solve' 10.0");
	code_profile_count_all_waits(&job.details.code);
	assert_made(job_pick(&job, ALL_FUNCTIONS, "name total_s"),
		    "'solve' 10.0; 'poll' 8.0; 'read' 6.0; 'flush' 6.0");
	assert_false(prints(&job, ALL_FUNCTIONS, "left out"));
}

TEST(the_waiting_of_a_librarys_own_threads_is_no_news)
{
	JOB(job);

	add_worker(&job, NO_RANK, "app/solve:3");
	job_wait(&job, job_process(&job, NO_RANK), 0, 8, CALL_SLEEP, "libc.so.6/poll");
	job_analyse(&job);
	assert_false(prints(&job, ALL_FUNCTIONS, "left out"));
}

TEST(lines_are_missed_only_in_the_applications_code)
{
	JOB(job);
	struct function_query query = ALL_FUNCTIONS;

	add_worker(&job, 0, "app/solve:3;libc.so.6/memcpy");
	add_worker(&job, 1, "app/pack");
	job_analyse(&job);
	assert_false(prints(&job, query, "-g"));
	query.is_by_line = true;
	assert_true(prints(&job, query, "50% of the time is in code that has no lines"));
	query.rank = 0;
	assert_false(prints(&job, query, "-g"));
}

TEST(long_names_fit_the_screen_and_keep_their_lines)
{
	JOB(job);
	struct function_query query = ALL_FUNCTIONS;

	add_worker(&job, 0, "app/mesh::Refinement::split_all_of_the_marked_elements_in_two:345");
	add_worker(&job, 1000, "app/<mesh::AdaptiveGrid as core::iter::traits::Iterator>::next");
	job_analyse(&job);
	assert_true(prints(&job, query, "AdaptiveGrid::next"));
	query.is_by_line = true;
	assert_true(prints(&job, query, "(app.c:345)"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(waiting_outside_the_budget_is_noted_and_can_be_added),
		cmocka_unit_test(the_waiting_of_a_librarys_own_threads_is_no_news),
		cmocka_unit_test(lines_are_missed_only_in_the_applications_code),
		cmocka_unit_test(long_names_fit_the_screen_and_keep_their_lines),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
