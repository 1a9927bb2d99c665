#include "host/tree.h"

#include "host/cgroup_memory.h"

#define MIB (1LL << 20)

static void make_v2(const char *directory, int64_t limit, int64_t used)
{
	tree_write("", "%s/cgroup.procs", directory);
	tree_write("max", "%s/memory.max", directory);
	if (limit)
		tree_write_number(limit, directory, "memory.max");
	tree_write_number(used, directory, "memory.current");
}

static struct memory_headroom room_at(const char *directory)
{
	return cgroup_memory_headroom(root, tree_path(directory), 10 * MIB);
}

TEST(an_ancestors_limit_counts_and_its_caches_do_not)
{
	make_v2("/cg/job", 500 * MIB, 500 * MIB);
	make_v2("/cg/job/step", 800 * MIB, 100 * MIB);
	make_v2("/cg/job/step/task", 0, 100 * MIB);
	tree_write("file 90000000\ninactive_file 31457280\nactive_file 10485760\n"
		   "slab_reclaimable 1048576",
		   "/cg/job/memory.stat");
	tree_write("oom 5\noom_kill 2", "/cg/job/memory.events");
	tree_write("1", "/cg/job/step/memory.oom.group");

	struct memory_headroom headroom = room_at("/cg/job/step/task");

	assert_int_equal(headroom.free_bytes, 41 * MIB);
	assert_int_equal(headroom.until_kill_bytes, 41 * MIB);
	assert_int_equal(headroom.limit_bytes, 500 * MIB);
	assert_true(headroom.kills_all);
	assert_int_equal(cgroup_memory_oom_kills(tree_path("/cg/job/step/task"), &headroom), 2);
}

TEST(throttling_and_swap_are_no_kill)
{
	make_v2("/cg/job", 500 * MIB, 290 * MIB);
	tree_write_number(300 * MIB, "/cg/job", "memory.high");
	assert_int_equal(room_at("/cg/job").free_bytes, 10 * MIB);
	assert_int_equal(room_at("/cg/job").until_kill_bytes, 210 * MIB);
	tree_write("SwapFree: 1000 kB", "/proc/meminfo");
	assert_int_equal(room_at("/cg/job").until_kill_bytes, NO_MEMORY_LIMIT);
	tree_write("0", "/cg/job/memory.swap.max");
	assert_int_equal(room_at("/cg/job").until_kill_bytes, 210 * MIB);
}

TEST(version_1_has_a_vast_number_for_no_limit_and_counts_kills_below)
{
	tree_write("", "/cg/job/cgroup.procs");
	tree_write("", "/cg/job/task/cgroup.procs");
	tree_write("9223372036854771712", "/cg/job/task/memory.limit_in_bytes");
	assert_int_equal(room_at("/cg/job/task").free_bytes, NO_MEMORY_LIMIT);
	tree_write_number(100 * MIB, "/cg/job", "memory.limit_in_bytes");
	tree_write_number(100 * MIB, "/cg/job", "memory.usage_in_bytes");
	tree_write("active_anon 1\ntotal_inactive_anon 1048576\ntotal_active_anon 52428800",
		   "/cg/job/memory.stat");
	tree_write("oom_kill_disable 0\noom_kill 1", "/cg/job/memory.oom_control");
	tree_write("oom_kill_disable 0\noom_kill 3", "/cg/job/task/memory.oom_control");

	struct memory_headroom headroom = room_at("/cg/job/task");

	assert_int_equal(headroom.free_bytes, 39 * MIB);
	assert_int_equal(cgroup_memory_oom_kills(tree_path("/cg/job/task"), &headroom), 4);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TREE_TEST(an_ancestors_limit_counts_and_its_caches_do_not),
		TREE_TEST(throttling_and_swap_are_no_kill),
		TREE_TEST(version_1_has_a_vast_number_for_no_limit_and_counts_kills_below),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
