/* The trees are modelled on the layouts in the kernel's documentation, not recorded. */
#include "host/cgroup.h"

#include <math.h>
#include <unistd.h>

#include "tree.h"

#define FS "/sys/fs/cgroup"
#define V2_MOUNT(top) "30 24 0:26 " top " " FS " rw shared:4 - cgroup2 cgroup2 rw,nsdelegate"
#define HYBRID_MOUNTS                                                                              \
	"30 24 0:26 / " FS " ro - tmpfs tmpfs ro\n"                                                \
	"31 30 0:27 / " FS "/unified rw - cgroup2 cgroup2 rw\n"                                    \
	"32 30 0:28 / " FS "/cpuset rw - cgroup cgroup rw,cpuset\n"                                \
	"33 30 0:29 / " FS "/cpu,cpuacct rw shared:9 master:2 - cgroup cgroup rw,cpu,cpuacct"
#define SHORT_ID "0123456789ab"
#define ID SHORT_ID "cdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define SIMILAR_ID SHORT_ID "ffff0123456789abcdef0123456789abcdef0123456789abcdef"

static struct error error;

static void mounted(const char *lines)
{
	tree_write(lines, "/proc/self/mountinfo");
}

static void add_cgroup(const char *directory, const char *pids)
{
	tree_write(pids, "%s/cgroup.procs", directory);
}

static void assert_directory(char *found, const char *expected)
{
	assert_string_equal(found ? found : error.cause, tree_path(expected));
	free(found);
}

static char *cpu_directory(const char *lines)
{
	tree_write(lines, "/proc/7/cgroup");
	return cgroup_cpu_directory(root, 7, &error);
}

TEST(cpu_controller_is_in_v1_if_claimed_and_else_in_v2)
{
	mounted(HYBRID_MOUNTS);
	add_cgroup(FS "/unified/a:b", "7");
	add_cgroup(FS "/cpuset/job", "7");
	add_cgroup(FS "/cpu,cpuacct/job", "7");
	assert_directory(cpu_directory("3:cpuset:/other\n2:cpu,cpuacct:/job\n0::/a:b"),
			 FS "/cpu,cpuacct/job");
	assert_directory(cpu_directory("3:cpuset:/job\n0::/a:b"), FS "/unified/a:b");
	assert_null(cpu_directory("3:cpuset:/job"));
	assert_null(cgroup_cpu_directory(root, 8, &error));
}

TEST(memory_limit_is_the_tightest_on_the_way_up)
{
	mounted(V2_MOUNT("/"));
	add_cgroup(FS, "");
	add_cgroup(FS "/job", "");
	add_cgroup(FS "/job/step", "7");
	tree_write("0::/job/step", "/proc/7/cgroup");
	tree_write("max", FS "/job/step/memory.max");
	assert_true(isnan(cgroup_memory_limit(root, 7)));
	tree_write("4096", FS "/job/memory.max");
	assert_int_equal(cgroup_memory_limit(root, 7), 4096);
}

TEST(mount_of_a_subtree_shows_that_subtree_alone)
{
	mounted(V2_MOUNT("/") "\n" V2_MOUNT("/my\\040job"));
	add_cgroup(FS, "");
	add_cgroup(FS "/step", "");
	add_cgroup(FS "2", "");
	assert_directory(cpu_directory("0::/my job"), FS);
	assert_directory(cpu_directory("0::/my job/step"), FS "/step");
	assert_null(cpu_directory("0::/my job2"));
	assert_null(cpu_directory("0::/step"));
}

TEST(namespace_does_not_pass_one_cgroup_off_as_another)
{
	add_cgroup(FS, "");
	add_cgroup(FS "/sibling", "");
	add_cgroup("/sys/fs/sibling", "");
	mounted(V2_MOUNT("/"));
	assert_directory(cpu_directory("0::/"), FS);
	assert_null(cpu_directory("0::/../sibling"));
	mounted(V2_MOUNT("/.."));
	assert_directory(cpu_directory("0::/../sibling"), FS "/sibling");
	assert_null(cpu_directory("0::/"));
	assert_string_equal(error.cause, "cgroup / is not visible from here");
}

TEST(v2_quotas_include_ancestors)
{
	CLEANUP(cgroup_quotas_free) cgroup_quota_list quotas = {0};
	const char *const levels[][2] = {{FS "/a", "400000 100000"},
					 {FS "/a/b", "max 100000"},
					 {FS "/a/b/c", "25000 50000"}};

	for (size_t i = 0; i < COUNT_OF(levels); i++) {
		add_cgroup(levels[i][0], "");
		tree_write(levels[i][1], "%s/cpu.max", levels[i][0]);
		tree_write("usage_usec 9\nnr_periods 40\nnr_throttled 30\nthrottled_usec 1500000",
			   "%s/cpu.stat", levels[i][0]);
	}
	add_cgroup(FS "/a/b/c/no-controller", "");
	cgroup_quotas(tree_path(FS "/a/b/c/no-controller"), &quotas);
	assert_int_equal(quotas.count, 2);
	assert_between(quotas.items[0].cores, 0.5, 0.5);
	assert_int_equal(quotas.items[0].periods, 40);
	assert_int_equal(quotas.items[0].throttled_periods, 30);
	assert_between(quotas.items[0].throttled_s, 1.5, 1.5);
	assert_between(quotas.items[1].cores, 4, 4);
	assert_string_equal(quotas.items[1].directory, tree_path(FS "/a"));
}

TEST(v1_quota_refreshes_until_it_is_gone)
{
	CLEANUP(cgroup_quotas_free) cgroup_quota_list quotas = {0};
	const char *const levels[][2] = {{FS "/cpu", "-1"}, {FS "/cpu/job", "150000"}};

	for (size_t i = 0; i < COUNT_OF(levels); i++) {
		add_cgroup(levels[i][0], "");
		tree_write(levels[i][1], "%s/cpu.cfs_quota_us", levels[i][0]);
		tree_write("100000", "%s/cpu.cfs_period_us", levels[i][0]);
		tree_write("nr_periods 0\nnr_throttled 0\nthrottled_time 0", "%s/cpu.stat",
			   levels[i][0]);
	}
	cgroup_quotas(tree_path(FS "/cpu/job"), &quotas);
	assert_int_equal(quotas.count, 1);
	tree_write("nr_periods 5\nnr_throttled 4\nthrottled_time 250000000",
		   FS "/cpu/job/cpu.stat");
	assert_true(cgroup_quota_refresh(quotas.items, &error));
	unlink(tree_path(FS "/cpu/job/cpu.stat"));
	assert_false(cgroup_quota_refresh(quotas.items, &error));
	assert_between(quotas.items[0].cores, 1.5, 1.5);
	assert_between(quotas.items[0].throttled_s, 0.25, 0.25);
}

TEST(resolves_directories_and_paths)
{
	mounted(HYBRID_MOUNTS);
	add_cgroup(FS "/unified", "1");
	add_cgroup(FS "/unified/job", "");
	add_cgroup(FS "/cpuset/job", "");
	add_cgroup(FS "/cpuset/job/step", "7");
	add_cgroup(FS "/cpu,cpuacct/job", "");
	assert_directory(cgroup_resolve(root, FS "/unified/job/", &error), FS "/unified/job");
	assert_directory(cgroup_resolve(root, "/job", &error), FS "/cpuset/job");
	assert_null(cgroup_resolve(root, "/proc", &error));
	assert_null(cgroup_resolve(root, "", &error));
	assert_string_equal(error.cause, "no cgroup is named ''");
}

TEST(lists_each_visible_process_below_once)
{
	const pid_t expected[] = {4, 30, 200};
	pid_list pids = {0};

	add_cgroup(FS "/other", "5");
	add_cgroup(FS "/job", "30\n0");
	add_cgroup(FS "/job/a", "");
	add_cgroup(FS "/job/a/.b", "200\n30\n4");
	tree_write("", FS "/job/vanishing/cpu.stat");
	assert_true(cgroup_pids(tree_path(FS "/job"), &pids, &error));
	assert_int_equal(pids.count, COUNT_OF(expected));
	assert_memory_equal(pids.items, expected, sizeof(expected));
	assert_false(cgroup_pids(tree_path(FS "/gone"), &pids, &error));
	array_free(&pids);
}

TEST(finds_a_container_under_each_of_its_names)
{
	const char *const names[] = {FS "/docker/" ID, FS "/system.slice/docker-" ID ".scope",
				     FS "/libpod_parent/libpod-" ID,
				     FS "/machine.slice/libpod-" ID ".scope"};

	mounted(V2_MOUNT("/"));
	add_cgroup(FS "/machine.slice/libpod-conmon-" ID ".scope", "5\n6");
	for (size_t i = 0; i < COUNT_OF(names); i++) {
		assert_null(cgroup_find_container(root, ID, &error));
		add_cgroup(names[i], "7");
		assert_directory(cgroup_find_container(root, ID, &error), names[i]);
		assert_directory(cgroup_find_container(root, SHORT_ID, &error), names[i]);
		nftw(tree_path(names[i]), tree_remove_entry, 1, FTW_DEPTH);
	}
}

TEST(container_id_must_single_one_out)
{
	mounted(HYBRID_MOUNTS);
	add_cgroup(FS "/unified/docker/" ID, "");
	add_cgroup(FS "/cpuset/docker/" ID, "7");
	assert_directory(cgroup_find_container(root, SHORT_ID, &error), FS "/cpuset/docker/" ID);
	assert_null(cgroup_find_container(root, "0123456789a", &error));
	assert_non_null(strstr(error.cause, "not a container id"));
	add_cgroup(FS "/cpuset/docker/" SIMILAR_ID, "8");
	assert_null(cgroup_find_container(root, SHORT_ID, &error));
	assert_string_equal(error.cause, "several container ids begin with " SHORT_ID);
	assert_directory(cgroup_find_container(root, SHORT_ID "c", &error),
			 FS "/cpuset/docker/" ID);
}

TEST(this_process_is_in_its_own_cgroup)
{
	AUTO_FREE char *directory = cgroup_cpu_directory("", getpid(), &error);
	pid_list pids = {0};
	int matches = 0;

	assert_non_null(directory);
	assert_true(cgroup_pids(directory, &pids, &error));
	array_each (pid, &pids)
		matches += *pid == getpid();
	array_free(&pids);
	assert_int_equal(matches, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TREE_TEST(cpu_controller_is_in_v1_if_claimed_and_else_in_v2),
		TREE_TEST(memory_limit_is_the_tightest_on_the_way_up),
		TREE_TEST(mount_of_a_subtree_shows_that_subtree_alone),
		TREE_TEST(namespace_does_not_pass_one_cgroup_off_as_another),
		TREE_TEST(v2_quotas_include_ancestors),
		TREE_TEST(v1_quota_refreshes_until_it_is_gone),
		TREE_TEST(resolves_directories_and_paths),
		TREE_TEST(lists_each_visible_process_below_once),
		TREE_TEST(finds_a_container_under_each_of_its_names),
		TREE_TEST(container_id_must_single_one_out),
		cmocka_unit_test(this_process_is_in_its_own_cgroup),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
