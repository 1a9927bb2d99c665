#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "report/site/job_reports.h"
#include "store/worker.h"
#include "unit.h"

static void write_text(FILE *stream, const void *text)
{
	fputs(text, stream);
}

TEST(only_stale_files_of_whorl_are_replaced_or_removed)
{
	char path[] = "/tmp/whorl-site-test-XXXXXX";
	struct site_tally tally = {0};
	AUTO_CLOSE int file = open(mkdtemp(path), O_RDONLY | O_DIRECTORY);
	struct site_folder folder = {file, &tally};
	struct error error;

	assert_true(site_file_update(&folder, "a.html", 7, write_text, "one\n", &error));
	assert_true(site_file_update(&folder, "a.html", 7, write_text, "two\n", &error));
	assert_int_equal(tally.written, 1);
	assert_true(site_file_update(&folder, "a.html", UINT64_MAX, write_text, "two\n", &error));
	assert_int_equal(site_file_stamp(&folder, "a.html"), UINT64_MAX);

	assert_int_equal(linkat(file, "a.html", file, "b.html", 0), 0);
	assert_int_equal(symlinkat("a.html", file, "link.html"), 0);
	assert_int_equal(mkfifoat(file, "pipe.html", 0600), 0);
	assert_int_equal(mknodat(file, ".whorl-unfinished-1", S_IFREG | 0600, 0), 0);

	const char *const foreign[] = {"b.html", "link.html", "pipe.html"};

	for (size_t i = 0; i < COUNT_OF(foreign); i++) {
		assert_false(site_file_update(&folder, foreign[i], 1, write_text, "", &error));
		assert_int_equal(error.number, EEXIST);
	}
	site_folder_sweep(&folder, &(struct text_index){0});
	assert_int_equal(tally.removed, 1);
	for (size_t i = 0; i < COUNT_OF(foreign); i++)
		assert_int_equal(unlinkat(file, foreign[i], 0), 0);
	assert_int_equal(rmdir(path), 0);
}

TEST(any_text_gives_a_harmless_name_of_its_own)
{
	AUTO_TEXT_INDEX struct text_index texts = {0};
	AUTO_TEXT_INDEX struct text_index names = {0};
	struct seed seed = {{1}};

	assert_made(site_safe_name("j.doe@site-1"), "j.doe@site-1");
	for (int i = 0; i < 2000; i++) {
		char text[300] = "";

		for (size_t left = random_below(&seed, i % 10 ? 5 : sizeof(text)); left--;)
			text[left] = "a_./-+\xff\n"[random_below(&seed, 8)];

		AUTO_FREE char *name = site_safe_name(text);

		assert_int_equal(text_index_add(&names, name), text_index_add(&texts, text));
		assert_between(strlen(name), 1, 100);
		assert_null(strchr(".-", *name));
		assert_null(strpbrk(name, "/\xff\n"));
	}
}

static void spool_job(struct row_spool *spool, const struct job_row *job)
{
	AUTO_FREE char *bytes = NULL;
	size_t size;
	FILE *stream = open_memstream(&bytes, &size);

	listing_write_job(job, 0, stream);
	fclose(stream);
	row_spool_add(spool, row_spool_user(spool, job->user), bytes, size);
}

/* Job i is the i-th newest. The odd ones are alice's, and of those the older waste more. */
static void list_jobs(struct job_listing *listing, int count)
{
	CLEANUP(row_spool_free) struct row_spool spool = {0};
	struct error error;

	assert_true(row_spool_open(&spool, &error));
	for (int i = 0; i < count; i++) {
		AUTO_FREE char *id = alloc_printf("%d", i);
		struct job_row job;

		schema_init(job_row_schema(), &job);
		job.id = id;
		job.user = i % 2 ? "alice" : "bob";
		job.name = i < count / 2 ? "\"\\\n\xff</script>" : "sweep";
		job.state = i == 1 ? "running" : "completed";
		job.idle_core_hours = i + 0.5;
		job.paths = (text_list){(char *[]){i == 5 || i == 7 ? "list.json" : id, "b.whorl"},
					i == 3 ? 0 : 2, 2};
		spool_job(&spool, &job);
		if (i % 7 == 0 || i == count - 1)
			assert_true(row_spool_flush(&spool, &error));
	}
	assert_true(row_spool_scan(&spool, &error));
	assert_true(
		row_spool_read(&spool, row_spool_user(&spool, "alice"), &listing->bytes, &error));
	listing_parse(listing);
}

TEST(a_listing_has_one_users_jobs_in_order_and_as_json)
{
	CLEANUP(listing_free) struct job_listing listing = {0};
	AUTO_JSON json_t *columns = listing_columns();

	list_jobs(&listing, 100);
	assert_int_equal(listing.jobs.count, 50);
	array_each (job, &listing.jobs) {
		AUTO_JSON json_t *cells = json_loads(job->cells, 0, NULL);

		assert_int_equal(strtol(job->id, NULL, 10), 2 * (job - listing.jobs.items) + 1);
		assert_int_equal(json_array_size(cells), json_array_size(columns));
		if (job == listing.jobs.items)
			assert_string_equal(json_string_value(json_array_get(cells, 4)),
					    "\"\\\n\\xff</script>");
	}
}

TEST(reports_go_to_the_most_wasteful_of_each_name_and_to_the_newest)
{
	CLEANUP(listing_free) struct job_listing listing = {0};
	char chosen[100] = "";

	list_jobs(&listing, 100);
	job_reports_choose(&listing, 14);
	array_each (job, &listing.jobs)
		if (job->is_chosen)
			snprintf(chosen + strlen(chosen), 5, " %s", job->id);
	assert_string_equal(chosen, " 9 11 13 15 17 19 21 47 49 91 93 95 97 99");
}

static bool stop_self(void *context __attribute__((unused)), void *result,
		      struct error *error __attribute__((unused)))
{
	*(int *)result += 1;
	return !raise(SIGSTOP);
}

TEST(a_worker_that_is_stopped_holds_nothing_up)
{
	int count = 1;
	struct worker worker = {stop_self, NULL, &count, sizeof(count), .is_detached = true};

	assert_false(worker_run(&worker, &(struct error){0}));
	assert_int_equal(worker.signal, SIGKILL);
	assert_int_equal(count, 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_stale_files_of_whorl_are_replaced_or_removed),
		cmocka_unit_test(any_text_gives_a_harmless_name_of_its_own),
		cmocka_unit_test(a_listing_has_one_users_jobs_in_order_and_as_json),
		cmocka_unit_test(reports_go_to_the_most_wasteful_of_each_name_and_to_the_newest),
		cmocka_unit_test(a_worker_that_is_stopped_holds_nothing_up),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
