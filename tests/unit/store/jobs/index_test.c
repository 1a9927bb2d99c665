/* Whatever happens to a store and to its index, a query gives the jobs that the files hold. */
#include "unit.h"

#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "model/schema/packed.h"
#include "store/jobs/job_filter.h"
#include "store/jobs/job_query.h"

#define FOLDERS 3
#define FILES 12
/* Together they fill several segments. */
#define JOBS_IN_LARGE_FILE 2600
#define IDS_FOR_FILE 3000
#define FIRST_START_S 1900000000

struct model_store {
	char path[32];
	/* What each file holds. A job's wall time is its file's version. */
	size_t jobs[FILES], versions[FILES];
};

/* Starts and ids are in different orders, so that the segments' periods overlap. */
static size_t start_of(size_t id)
{
	return FIRST_START_S + id * 7919 % 5000;
}

static void put_file(struct model_store *store, size_t file, size_t jobs)
{
	AUTO_FREE char *folder = alloc_printf("%s/%zu", store->path, file % FOLDERS);
	AUTO_FREE char *path = alloc_printf("%s/%zu.json", folder, file), *text = NULL;
	size_t size, version = ++store->versions[file];
	FILE *stream = open_memstream(&text, &size);

	for (size_t id = file * IDS_FOR_FILE; id < file * IDS_FOR_FILE + jobs; id++)
		fprintf(stream,
			"%c{\"schema\":1,\"wall_s\":%zu,\"started_at\":\"%s\","
			"\"job\":{\"id\":\"%zu\",\"recorded\":\"script\"}}",
			id % IDS_FOR_FILE ? ',' : '[', version, UTC_TEXT(start_of(id)), id);
	fputs("]", stream);
	fclose(stream);
	store->jobs[file] = jobs;
	assert_true(file_make_folders(folder));
	if (jobs)
		assert_true(file_replace(path, text));
	else
		unlink(path);
}

struct answer_check {
	const struct model_store *store;
	size_t count;
	char last_start[UNITS_TEXT_BYTES];
	bool is_seen[FILES * IDS_FOR_FILE];
};

static void check_job(const struct job_row *job, void *context)
{
	struct answer_check *check = context;
	size_t id = strtoul(job->id, NULL, 10), file = id / IDS_FOR_FILE;

	assert_true(file < FILES && id % IDS_FOR_FILE < check->store->jobs[file]);
	assert_false(check->is_seen[id]);
	assert_true(job->wall_s == check->store->versions[file]);
	assert_true(!check->count++ || strcmp(job->started_at, check->last_start) <= 0);
	assert_int_equal(access(*job->paths.items, R_OK), 0);
	snprintf(check->last_start, UNITS_TEXT_BYTES, "%s", job->started_at);
	check->is_seen[id] = true;
}

static void check_answer(const struct model_store *store, size_t since_s)
{
	struct answer_check check = {.store = store};
	AUTO_TEXT_LIST text_list conditions = {0};
	struct error error;
	size_t expected = 0;

	for (size_t file = 0; file < FILES; file++)
		for (size_t i = 0; i < store->jobs[file]; i++)
			expected += start_of(file * IDS_FOR_FILE + i) >= since_s;
	text_list_printf(&conditions, "started>=%s", UTC_TEXT(since_s));
	assert_true(
		job_query_each(&(struct job_query){store->path, conditions, .details = JOB_PATHS},
			       check_job, &check, &error));
	assert_int_equal(check.count, expected);
}

static void damage_file(const char *path, const char *other, struct seed *seed)
{
	AUTO_CLOSE int file = open(path, O_RDWR | O_NONBLOCK);
	off_t size = lseek(file, 0, SEEK_END), offset = size > 0 ? random_below(seed, size) : 0;
	char byte = 0;

	switch (random_below(seed, 5)) {
	case 0:
		byte = pread(file, &byte, 1, offset) == 1 ? byte ^ 1 : 0;
		assert_true(size <= 0 || pwrite(file, &byte, 1, offset) == 1);
		break;
	case 1:
		assert_true(size <= 0 || !ftruncate(file, offset));
		break;
	case 2:
		rename(other, path);
		break;
	case 3:
		unlink(path);
		assert_int_equal(mkfifo(path, 0600), 0);
		break;
	default:
		unlink(path);
	}
}

static void damage_index(const struct model_store *store, struct seed *seed)
{
	AUTO_FREE char *pattern = alloc_printf("%s/.whorl-jobs/index/*", store->path);
	glob_t found;

	assert_int_equal(glob(pattern, 0, NULL, &found), 0);
	for (size_t i = 0; i < found.gl_pathc; i++)
		if (!random_below(seed, 8))
			damage_file(found.gl_pathv[i],
				    found.gl_pathv[random_below(seed, found.gl_pathc)], seed);
	globfree(&found);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	(void)status, (void)type, (void)walk;
	return remove(path);
}

static void exercise(size_t large_files, int rounds)
{
	struct model_store store = {.path = "/tmp/whorl-test-XXXXXX"};
	struct seed seed = {{1, 2, 3}};

	assert_non_null(mkdtemp(store.path));
	setenv("WHORL_SACCT", "off", true);
	setenv("WHORL_INDEX", "on", true);
	for (size_t file = 0; file < FILES; file++)
		put_file(&store, file, file < large_files ? JOBS_IN_LARGE_FILE : 3);
	check_answer(&store, FIRST_START_S);
	for (int round = 0; round < rounds; round++) {
		if (round % 2)
			damage_index(&store, &seed);
		for (size_t i = random_below(&seed, 3); i; i--)
			put_file(&store, large_files + random_below(&seed, FILES - large_files),
				 random_below(&seed, 4));
		check_answer(&store, FIRST_START_S + random_below(&seed, 5000));
	}
	put_file(&store, 0, 0);
	check_answer(&store, FIRST_START_S);
	assert_int_equal(nftw(store.path, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
}

TEST(one_segment_follows_its_files_through_damage)
{
	exercise(0, 120);
}

TEST(several_segments_do_too)
{
	exercise(2, 6);
}

static bool passes(const char *condition, const char *id, const char *started_at)
{
	AUTO_TEXT_LIST text_list conditions = text_list_of(NAME_LIST(condition));
	CLEANUP(job_filters_free) job_filter_list filters = {0};
	struct error error;

	assert_true(job_filters_parse(&filters, &conditions, &error));

	bool has_passed = job_filters_pass(
		&filters, &(struct job_row){.id = (char *)id, .started_at = (char *)started_at});

	assert_true(!has_passed || job_filters_allow_period(&filters, started_at, started_at));
	return has_passed;
}

TEST(an_arrays_id_stands_for_its_tasks)
{
	assert_true(passes("id=25", "25_1", "") && passes("id=25", "25", ""));
	assert_true(passes("id=25_1", "25_1", "") && passes("id<=25", "25_1", ""));
	assert_false(passes("id=25", "251", "") || passes("id=25_1", "25_10", ""));
	assert_false(passes("id!=25", "25_1", "") || passes("id=25", NULL, ""));
}

TEST(an_age_stands_for_that_long_ago)
{
	const char *six_days_ago = UTC_TEXT(time(NULL) - 6 * 86400);

	assert_true(passes("started>=7d", "1", six_days_ago));
	assert_true(passes("started>=1w", "1", six_days_ago));
	assert_true(passes("started<36h", "1", six_days_ago));
	assert_false(passes("started>=5d", "1", six_days_ago));
}

TEST(a_packed_row_reads_back_and_a_cut_one_fails)
{
	struct job_row job, again;
	packed_bytes bytes = {0}, copy = {0};

	schema_init(job_row_schema(), &job);
	text_set(&job.name, "");
	job.wall_s = 0.1;
	job.peak_bytes = 0x1p40;
	text_list_add(&job.paths, "a\xff");
	schema_start_list(&job.file_systems);
	text_set(&schema_append(job_finding, &job.findings)->id, "gil");
	packed_write(&bytes, job_row_schema(), &job);
	for (size_t size = 0; size <= bytes.count; size++) {
		struct packed_input input = {bytes.items, bytes.items + size};

		assert_int_equal(packed_read(&input, job_row_schema(), &again),
				 size == bytes.count);
		if (size == bytes.count) {
			assert_true(again.wall_s == 0.1 && again.peak_bytes == 0x1p40);
			assert_true(isnan(again.cpus) && !again.id && again.file_systems.items);
			packed_write(&copy, job_row_schema(), &again);
		}
		schema_clear(job_row_schema(), &again);
	}
	assert_int_equal(copy.count, bytes.count);
	assert_memory_equal(copy.items, bytes.items, bytes.count);
	schema_clear(job_row_schema(), &job);
	array_free(&bytes);
	array_free(&copy);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(one_segment_follows_its_files_through_damage),
		cmocka_unit_test(several_segments_do_too),
		cmocka_unit_test(an_arrays_id_stands_for_its_tasks),
		cmocka_unit_test(an_age_stands_for_that_long_ago),
		cmocka_unit_test(a_packed_row_reads_back_and_a_cut_one_fails),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
