#include "unit.h"

#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "survey/link.h"
#include "survey/node.h"
#include "survey/storage.h"

static void enter(json_t *sheet, const char *key, enum summary summary)
{
	CLEANUP(readings_free) struct readings readings = {0};

	for (int seconds = 1; seconds <= 5; seconds++)
		readings_add(&readings, 60, seconds);
	readings_add(&readings, NAN, 1);
	sheet_enter(sheet, key, &readings, summary);
}

TEST(readings_become_a_rate_or_a_time_with_a_spread)
{
	AUTO_JSON json_t *sheet = json_object();

	enter(sheet, "a[0].bytes_per_s", SUMMARY_SUSTAINED);
	enter(sheet, "a[1].bytes_per_s", SUMMARY_UNDISTURBED);
	enter(sheet, "a[0].latency_s", SUMMARY_SUSTAINED);
	assert_made(json_dumps(sheet, JSON_COMPACT | JSON_REAL_PRECISION(6)),
		    "{\"a\":[{\"bytes_per_s\":20.0,\"latency_s\":0.05},{\"bytes_per_s\":30.0}],"
		    "\"spread\":{\"a[0].bytes_per_s\":0.38,\"a[1].bytes_per_s\":0.25,"
		    "\"a[0].latency_s\":0.38}}");
}

TEST(too_little_memory_gives_no_figure_for_memory)
{
	CLEANUP(machine_free) struct machine machine;
	AUTO_JSON json_t *sheet = json_object();

	assert_true(machine_read(&machine, "", getpid(), &(struct error){0}));
	array_free(&machine.caches);
	array_push(&machine.caches, {1, 32 << 10, 1});
	array_push(&machine.caches, {2, 64 << 20, 1});

	struct node *node = node_open(&machine, 100 << 20);

	node_measure(node, 0);
	node_enter(node, sheet);
	node_close(node);
	assert_true(json_number_at(sheet, "cpu.scalar_ops_per_s") > 0);
	assert_null(json_at(sheet, "memory.bandwidth_bytes_per_s"));
	assert_non_null(strstr(legacy_reason(sheet, "memory.latency_s"), "too little memory"));
}

static void survey_folder(json_t *sheet, rlim_t most_file_bytes, double length_s)
{
	char folder[] = "/tmp/whorl-test-XXXXXX";
	struct rlimit before;

	getrlimit(RLIMIT_FSIZE, &before);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){most_file_bytes, before.rlim_max});
	storage_survey(sheet, mkdtemp(folder), 1 << 30, survey_now_s() + length_s);
	setrlimit(RLIMIT_FSIZE, &before);
	assert_int_equal(rmdir(folder), 0);
}

TEST(storage_keeps_to_its_limits_and_leaves_nothing)
{
	AUTO_JSON json_t *sheet = json_object();

	survey_folder(sheet, 1 << 20, 1);
	survey_folder(sheet, 1000, 1);
	survey_folder(sheet, 1 << 20, 0);
	assert_true(json_number_at(json_array_get(json_object_get(sheet, "storage"), 0), "sync_s") >
		    0);
	assert_non_null(strstr(legacy_reason(sheet, "storage[1].sync_s"), "too little"));
	assert_non_null(strstr(legacy_reason(sheet, "storage[2].sync_s"), "too slow"));
}

static void assert_peer_fails(const char *launcher, const char *cause)
{
	CLEANUP(link_close) struct link link = {0};
	AUTO_JSON json_t *sheet = json_object();
	struct error error;

	assert_true(link_open(&link, launcher, &error));
	assert_false(link_survey(&link, sheet, survey_now_s() + 2, &error));
	assert_non_null(strstr(error.cause, cause));
	assert_int_equal(json_object_size(sheet), 0);
}

TEST(a_peer_that_fails_or_hangs_gives_no_figure)
{
	assert_peer_fails("false", "did not start");
	assert_peer_fails("sleep 100 #", "did not start");
	assert_peer_fails("printf 'Welcome\\nwhorl-peer 1 0123456789abcdef\\n' #",
			  "no IPv4 address");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(readings_become_a_rate_or_a_time_with_a_spread),
		cmocka_unit_test(too_little_memory_gives_no_figure_for_memory),
		cmocka_unit_test(storage_keeps_to_its_limits_and_leaves_nothing),
		cmocka_unit_test(a_peer_that_fails_or_hangs_gives_no_figure),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
