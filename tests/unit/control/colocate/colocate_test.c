/* The trees are modelled on the kernel's resctrl documentation, not recorded. */
#include "host/tree.h"

#include <unistd.h>

#include "base/file.h"
#include "control/colocate/admission.h"
#include "control/colocate/placement.h"
#include "control/colocate/resctrl_group.h"
#include "control/colocate/throttle.h"
#include "host/resctrl.h"

static void write_tree(const char *schemata, const char *fewest_ways, const char *least_bandwidth)
{
	tree_write(schemata, RESCTRL_FOLDER "/schemata");
	tree_write(fewest_ways, RESCTRL_FOLDER "/info/L3/min_cbm_bits");
	tree_write(least_bandwidth, RESCTRL_FOLDER "/info/MB/min_bandwidth");
}

TEST(a_share_is_taken_in_each_domain_and_in_each_maker_s_units)
{
	assert_null(resctrl_schemata(root, 0.5));
	write_tree("    L3:0=7ff;1=7ff\n    L2:0=ff;1=ff\n    MB:0=100;1= 80", "2", "10");
	assert_made(resctrl_schemata(root, 1), "L3:0=7ff;1=7ff\nMB:0=100;1=80");
	assert_made(resctrl_schemata(root, 0.25), "L3:0=7;1=7\nMB:0=25;1=20");
	assert_made(resctrl_schemata(root, 0.01), "L3:0=3;1=3\nMB:0=10;1=10");
	write_tree("L3:0=ffff;8=ff00\nMB:0=2048;8=2048", "0", "0");
	assert_made(resctrl_schemata(root, 0.25), "L3:0=f;8=300\nMB:0=512;8=512");
	write_tree("L3DATA:0=ff\nL3CODE:0=ff\n    MB:0=4294967295", "1", "10");
	assert_made(resctrl_schemata(root, 0.5), "L3DATA:0=f\nL3CODE:0=f");
	write_tree("L2:0=ff", "1", "10");
	assert_null(resctrl_schemata(root, 0.5));
}

/* The kernel fills a new group with files, and takes them away with it. Here the test does. */
TEST(the_group_is_made_limited_filled_and_removed)
{
	CLEANUP(state_close) struct control_state kept = {0};
	struct control_context context = {clock_read_ns, .log = STDERR_FILENO};
	struct undo_log undo;
	struct resctrl_group resctrl;
	struct error error;

	write_tree("L3:0=ff\nMB:0=100", "1", "10");
	assert_true(state_open(&kept, tree_path("/state"), &error) &&
		    undo_open(&undo, &context, &kept, &error));
	resctrl_group_open(&resctrl, root, &undo);
	assert_non_null(resctrl.directory);

	AUTO_FREE char *group = alloc_string(resctrl.directory + strlen(root)),
		       *self = alloc_printf("%d", getpid());
	AUTO_FREE char *schemata = alloc_printf("%s/schemata", resctrl.directory),
		       *tasks = alloc_printf("%s/tasks", resctrl.directory);

	assert_false(resctrl_group_set(&resctrl, 0.5, &error));
	tree_write("", "%s/schemata", group);
	tree_write("", "%s/tasks", group);
	assert_true(resctrl_group_set(&resctrl, 0.5, &error) &&
		    resctrl_group_add(&resctrl, getpid()));
	assert_made(file_text("%s", schemata), "L3:0=f\nMB:0=50");
	assert_made(file_text("%s", tasks), self);
	unlink(schemata);
	unlink(tasks);
	resctrl_group_close(&resctrl, &undo);
	assert_int_not_equal(access(tree_path(group), F_OK), 0);
	assert_true(undo_close(&undo, &error));
}

TEST(a_memory_bound_job_is_held_or_partitioned)
{
	AUTO_FINGERPRINT struct fingerprint *fingerprint = fingerprint_new();

	fingerprint->wall_s = 9;
	fingerprint->budget[PART_MEMORY] = 0.2;
	fingerprint->budget[PART_COMPUTE] = 0.05;
	fingerprint->budget[PART_CPU_WAIT] = 0.75;
	fingerprint->memory.peak_bytes = 4e9;

	struct job_demand streamer = job_demand_of(fingerprint), unknown = UNKNOWN_JOB_DEMAND;

	assert_int_equal(
		admission_decide(&streamer, &(struct spare_resources){2, 8e9, NULL, false}),
		ADMISSION_FREE);
	assert_int_equal(
		admission_decide(&streamer, &(struct spare_resources){2, 8e9, "cache", false}),
		ADMISSION_INTERFERES);
	assert_int_equal(
		admission_decide(&streamer, &(struct spare_resources){2, 8e9, "cache", true}),
		ADMISSION_PARTITIONED);
	assert_int_equal(
		admission_decide(&streamer, &(struct spare_resources){2, 3e9, NULL, false}),
		ADMISSION_NO_MEMORY);
	assert_int_equal(
		admission_decide(&unknown, &(struct spare_resources){2, 3e9, "cache", false}),
		ADMISSION_TRIAL);
	assert_int_equal(
		admission_decide(&unknown, &(struct spare_resources){-1, 3e9, NULL, false}),
		ADMISSION_NO_CORES);
}

TEST(the_cache_is_cut_before_the_cpu_is_cut_and_freezing_comes_last)
{
	for (int has_resctrl = 0; has_resctrl <= 1; has_resctrl++) {
		struct throttle throttle = {0};
		struct throttle_limits last = throttle_limits(&throttle);
		int steps = 0;

		while (throttle_tighten(&throttle, has_resctrl)) {
			struct throttle_limits now = throttle_limits(&throttle);

			assert_true(now.cpu_share < last.cpu_share ||
				    (has_resctrl && now.resctrl_share < last.resctrl_share));
			assert_true(steps++ || (now.cpu_share == 1) == has_resctrl);
			last = now;
		}
		assert_true(last.cpu_share == 0);
		for (int second = 0; second < steps; second++)
			assert_true(throttle_ease(&throttle, 1, has_resctrl));
		assert_int_equal(throttle.level, 0);
	}
}

TEST(a_job_that_harms_at_every_thaw_is_thawed_seldom)
{
	struct throttle throttle = {0};
	int thaws = 0;

	while (throttle_tighten(&throttle, false))
		continue;
	for (int second = 0; second < 600; second++)
		thaws += throttle_ease(&throttle, 1, false) && throttle_tighten(&throttle, false);
	assert_between(thaws, 5, 15);
}

TEST(jobs_are_packed_onto_cpus_that_the_containers_lack)
{
	hwloc_bitmap_t allowed = hwloc_bitmap_alloc(), taken = hwloc_bitmap_alloc();

	hwloc_bitmap_list_sscanf(allowed, "0-7");
	hwloc_bitmap_list_sscanf(taken, "2-7");
	assert_made(placement_choose(allowed, taken, 1), "1");
	assert_made(placement_choose(allowed, taken, 2.5), "0-1,7");
	assert_made(placement_choose(allowed, taken, INFINITY), "0-7");
	hwloc_bitmap_free(allowed);
	hwloc_bitmap_free(taken);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TREE_TEST(a_share_is_taken_in_each_domain_and_in_each_maker_s_units),
		TREE_TEST(the_group_is_made_limited_filled_and_removed),
		cmocka_unit_test(a_memory_bound_job_is_held_or_partitioned),
		cmocka_unit_test(the_cache_is_cut_before_the_cpu_is_cut_and_freezing_comes_last),
		cmocka_unit_test(a_job_that_harms_at_every_thaw_is_thawed_seldom),
		cmocka_unit_test(jobs_are_packed_onto_cpus_that_the_containers_lack),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
