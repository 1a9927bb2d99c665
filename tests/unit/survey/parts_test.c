#include "unit.h"

#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "survey/inventory.h"
#include "survey/network.h"
#include "survey/node.h"
#include "survey/storage.h"

static struct target blank_target(void)
{
	struct target target;

	target_init(&target);
	return target;
}

static void store(struct target *target, double *figure, enum rate_statistic statistic)
{
	CLEANUP(readings_free) struct readings readings = {0};

	for (int seconds = 1; seconds <= 5; seconds++)
		readings_add(&readings, 60, seconds);
	readings_add(&readings, NAN, 1);
	readings_store(&readings, statistic, target, figure);
}

TEST(readings_become_a_rate_or_a_time_with_a_spread)
{
	CLEANUP(target_free) struct target target = blank_target();

	schema_append(target_cache, &target.caches);
	schema_append(target_cache, &target.caches);

	struct target_cache *caches = target.caches.items;

	store(&target, &caches[0].bandwidth_bytes_per_s, RATE_MEAN);
	store(&target, &caches[1].bandwidth_bytes_per_s, RATE_UPPER_QUARTILE);
	store(&target, &caches[0].latency_s, RATE_MEAN);
	assert_true(caches[0].bandwidth_bytes_per_s == 20 && caches[0].latency_s == 0.05);
	assert_true(caches[1].bandwidth_bytes_per_s == 30 && isnan(caches[1].latency_s));

	AUTO_JSON json_t *json = target_to_json(&target);

	assert_made(
		json_dumps(json_object_get(json, "spread"), JSON_COMPACT | JSON_REAL_PRECISION(6)),
		"{\"caches[0].bandwidth_bytes_per_s\":0.38,"
		"\"caches[1].bandwidth_bytes_per_s\":0.25,\"caches[0].latency_s\":0.38}");
}

TEST(too_little_memory_gives_no_figure_for_memory)
{
	CLEANUP(machine_free) struct machine machine;
	CLEANUP(target_free) struct target target = blank_target();

	assert_true(machine_read(&machine, "", getpid(), &(struct error){0}));
	array_free(&machine.caches);
	array_push(&machine.caches, {1, 32 << 10, 1});
	array_push(&machine.caches, {2, 64 << 20, 1});
	inventory_read(&target, &machine);
	target.memory.bytes = 100 << 20;

	struct node_survey *node = node_open(&machine, &target);

	node_measure(node, 0);
	node_store(node);
	node_close(node);
	assert_true(target.cpu.scalar_ops_per_s > 0);
	assert_true(isnan(target.memory.bandwidth_bytes_per_s));
	assert_non_null(
		strstr(target_reason(&target, &target.memory.latency_s), "too little memory"));
}

static void survey_folder(struct target *target, rlim_t most_file_bytes, double length_s)
{
	char folder[] = "/tmp/whorl-test-XXXXXX";
	struct rlimit before;

	getrlimit(RLIMIT_FSIZE, &before);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){most_file_bytes, before.rlim_max});
	target->memory.bytes = 1 << 30;
	storage_survey(target, mkdtemp(folder), survey_now_s() + length_s);
	setrlimit(RLIMIT_FSIZE, &before);
	assert_int_equal(rmdir(folder), 0);
}

TEST(storage_keeps_to_its_limits_and_leaves_nothing)
{
	CLEANUP(target_free) struct target target = blank_target();

	survey_folder(&target, 1 << 20, 1);
	survey_folder(&target, 1000, 1);
	survey_folder(&target, 1 << 20, 0);
	assert_true(target.storage.items[0].sync_s > 0);
	assert_non_null(
		strstr(target_reason(&target, &target.storage.items[1].sync_s), "too little"));
	assert_non_null(
		strstr(target_reason(&target, &target.storage.items[2].sync_s), "too slow"));
}

static void assert_peer_fails(const char *launcher, const char *cause)
{
	CLEANUP(network_stop_peer) struct peer_process link = {0};
	CLEANUP(target_free) struct target target = blank_target();
	struct error error;

	assert_true(network_start_peer(&link, launcher, &error));
	assert_false(network_survey(&link, &target, survey_now_s() + 2, &error));
	assert_non_null(strstr(error.cause, cause));
	assert_true(schema_is_blank(target_link_schema(), &target.network));
	assert_int_equal(target.spread.count + target.unavailable.count, 0);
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
