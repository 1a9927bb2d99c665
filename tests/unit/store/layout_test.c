#include "unit.h"

#include <math.h>

#include "store/job_files.h"
#include "store/job_walk.h"
#include "store/layout.h"

TEST(a_shard_follows_from_the_number_that_an_id_starts_with)
{
	static const char *const cases[][2] = {
		{"7", "0xxx"}, {"1234567_3", "1234xxx"}, {"2500[4].server", "2xxx"}};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		AUTO_FREE char *shard = layout_shard(cases[i][0]);

		assert_string_equal(shard, cases[i][1]);
		assert_true(layout_is_shard(shard));
	}
	assert_null(layout_shard("../7"));
	assert_null(layout_shard("99999999999999999999"));
	assert_false(layout_is_shard("xxx"));
}

TEST(a_users_folder_has_their_name_or_number_and_any_suffixes)
{
	for (const char *const *name =
		     (const char *const[]){"al", "al.12", "al.12.12", "12", "12.12", NULL};
	     *name; name++)
		assert_true(layout_is_named_for_user(*name, "al", 12));
	for (const char *const *name =
		     (const char *const[]){"alf", "al.1", "bob.12", ".12", "", NULL};
	     *name; name++)
		assert_false(layout_is_named_for_user(*name, "al", 12));
}

TEST(an_id_may_have_a_step_and_an_attempt)
{
	CLEANUP(job_id_free) struct job_id id = job_id_parse("25_1.0#2");
	CLEANUP(job_id_free) struct job_id odd = job_id_parse("25#");

	assert_string_equal(id.text, "25_1.0");
	assert_string_equal(id.stem, "25_1");
	assert_true(id.number == 25 && id.attempt == 1 && isnan(odd.attempt));
	assert_true(job_id_names("25", "25.0.n1.whorl") && job_id_names("25", "25_1_.0.n1.whorl"));
	assert_false(job_id_names("25", "250.0.n1.whorl") || job_id_names("25", "25"));
}

TEST(a_tasks_mark_gives_both_its_ids)
{
	AUTO_FREE char *mark = layout_task_mark("25_3", "1030"), *task = NULL;
	AUTO_FREE char *own = job_walk_read_mark(mark, &task);

	assert_string_equal(task, "25_3");
	assert_string_equal(own, "1030");
	assert_null(job_walk_read_mark("25.task", &task));
}

TEST(only_a_batch_jobs_name_has_its_id)
{
	assert_true(job_file_has_job_id("25.batch.n1.2.whorl"));
	assert_false(job_file_has_job_id("7z.20310517-083000.n1.whorl"));
	assert_false(job_file_has_job_id("25.whorl"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_shard_follows_from_the_number_that_an_id_starts_with),
		cmocka_unit_test(a_users_folder_has_their_name_or_number_and_any_suffixes),
		cmocka_unit_test(an_id_may_have_a_step_and_an_attempt),
		cmocka_unit_test(a_tasks_mark_gives_both_its_ids),
		cmocka_unit_test(only_a_batch_jobs_name_has_its_id),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
