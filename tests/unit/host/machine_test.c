#include "host/machine.h"

#include <hwloc.h>
#include <link.h>
#include <sched.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "tree.h"

/* CPUs n and n + 16 share a core, as Linux numbers them on x86. */
#define TWO_SOCKETS                                                                                \
	"pack:2 [numa(memory=8GiB)] l3:2(size=32MiB) l2:4(size=1MiB) l1d:1(size=32KiB) core:1 "    \
	"pu:2(indexes=2*16:1*2)"

static struct error error;

static struct machine describe(const char *layout, const char *cpus)
{
	struct machine machine = {0};
	hwloc_bitmap_t allocation = hwloc_bitmap_alloc();
	hwloc_topology_t topology;

	setenv("HWLOC_PLUGINS_PATH", "", true);
	hwloc_topology_init(&topology);
	unsetenv("HWLOC_PLUGINS_PATH");
	assert_int_equal(hwloc_topology_set_synthetic(topology, layout), 0);
	assert_int_equal(hwloc_topology_load(topology), 0);
	hwloc_bitmap_list_sscanf(allocation, cpus);
	machine_describe(&machine, topology, allocation);
	hwloc_topology_destroy(topology);
	hwloc_bitmap_free(allocation);
	return machine;
}

static void assert_cache(const struct machine *machine, unsigned level, uint64_t bytes,
			 unsigned instances)
{
	assert_true(level <= machine->caches.count);
	assert_int_equal(machine->caches.items[level - 1].level, level);
	assert_int_equal(machine->caches.items[level - 1].bytes, bytes);
	assert_int_equal(machine->caches.items[level - 1].instances, instances);
}

TEST(describes_two_sockets)
{
	CLEANUP(machine_free) struct machine machine = describe(TWO_SOCKETS, "0-255");

	assert_int_equal(machine.logical_cpus, 32);
	assert_int_equal(machine.allocated_cpus, 32);
	assert_int_equal(machine.cores, 16);
	assert_int_equal(machine.numa_nodes, 2);
	assert_int_equal(machine.memory_bytes, 16ULL << 30);
	assert_int_equal(machine.node_of_cpu.count, 32);
	for (int cpu = 0; cpu < 32; cpu++)
		assert_int_equal(machine.node_of_cpu.items[cpu], cpu % 16 / 8);
	assert_int_equal(machine.caches.count, 3);
	assert_cache(&machine, 3, 32 << 20, 4);
}

TEST(counts_what_the_allocation_touches)
{
	CLEANUP(machine_free) struct machine machine = describe(TWO_SOCKETS, "0,16,1,4");

	assert_int_equal(machine.cores, 16);
	assert_int_equal(machine.allocated_cpus, 4);
	assert_int_equal(machine.allocated_cores, 3);
	assert_cache(&machine, 1, 32 << 10, 3);
	assert_cache(&machine, 2, 1 << 20, 3);
	assert_cache(&machine, 3, 32 << 20, 2);
}

TEST(invents_neither_offline_cpus_nor_caches)
{
	CLEANUP(machine_free) struct machine machine = describe("core:2 pu:1(indexes=0,2)", "0-2");

	assert_int_equal(machine.allocated_cpus, 2);
	assert_int_equal(machine.node_of_cpu.items[1], -1);
	assert_int_equal(machine.node_of_cpu.items[2], 0);
	assert_int_equal(machine.caches.count, 0);
	assert_null(machine.cpu_model);
}

TEST(agrees_with_libc_on_this_machine)
{
	CLEANUP(machine_free) struct machine machine;
	double memory_bytes = (double)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
	struct utsname system;
	cpu_set_t mask;

	uname(&system);
	sched_getaffinity(0, sizeof(mask), &mask);
	assert_true(machine_read(&machine, "", getpid(), &error));
	assert_string_equal(machine.host_name, system.nodename);
	assert_string_equal(machine.architecture, system.machine);
	assert_string_equal(machine.kernel_release, system.release);
	assert_int_equal(machine.logical_cpus, sysconf(_SC_NPROCESSORS_ONLN));
	assert_int_equal(machine.allocated_cpus, CPU_COUNT(&mask));
	assert_between(machine.memory_bytes, memory_bytes * 0.98, memory_bytes * 1.02);
}

TEST(follows_a_binding_and_keeps_it)
{
	CLEANUP(machine_free) struct machine machine;
	cpu_set_t original, one, after;

	sched_getaffinity(0, sizeof(original), &original);
	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	sched_setaffinity(0, sizeof(one), &one);
	assert_true(machine_read(&machine, "", getpid(), &error));
	sched_getaffinity(0, sizeof(after), &after);
	sched_setaffinity(0, sizeof(original), &original);
	assert_true(CPU_EQUAL(&one, &after));
	assert_int_equal(machine.allocated_cpus, 1);
	assert_int_equal(machine.allocated_cores, 1);
	assert_int_equal(machine.logical_cpus, sysconf(_SC_NPROCESSORS_ONLN));
}

static int count_loads(struct dl_phdr_info *info, size_t size __attribute__((unused)),
		       void *context __attribute__((unused)))
{
	return info->dlpi_adds;
}

TEST(loads_no_plugin_and_neither_heeds_nor_changes_the_environment)
{
	CLEANUP(machine_free) struct machine machine;
	int loads = dl_iterate_phdr(count_loads, NULL);

	setenv("HWLOC_SYNTHETIC", "core:997 pu:1", true);
	assert_true(machine_read(&machine, "", getpid(), &error));
	assert_non_null(getenv("HWLOC_SYNTHETIC"));
	unsetenv("HWLOC_SYNTHETIC");
	assert_null(getenv("HWLOC_PLUGINS_PATH"));
	assert_int_not_equal(machine.cores, 997);
	assert_int_equal(dl_iterate_phdr(count_loads, NULL), loads);
}

TEST(fails_without_the_process_or_the_topology)
{
	struct machine machine;

	assert_false(machine_read(&machine, root, 7, &error));
	assert_non_null(strstr(error.cause, "process 7"));
	tree_write("Name:\tjob\nCpus_allowed_list:\t0-3\nMems_allowed:\t1", "/proc/7/status");
	assert_false(machine_read(&machine, root, 7, &error));
	assert_non_null(strstr(error.cause, "no CPU topology"));
}

TEST(busy_time_leaves_out_idle_stolen_and_guest_columns)
{
	double busy_s, expected_s = 12345.0 / sysconf(_SC_CLK_TCK);

	tree_write("cpu  10000 2000 300 777777 88888 40 5 999 666 55\ncpu0 1 1 1 1 1 1 1 1 1 1",
		   "/proc/stat");
	assert_true(machine_busy_s(root, &busy_s, &error));
	assert_between(busy_s, expected_s, expected_s);
	tree_write("cpu  1 2", "/proc/stat");
	assert_false(machine_busy_s(root, &busy_s, &error));
	assert_true(machine_busy_s("", &busy_s, &error));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(describes_two_sockets),
		cmocka_unit_test(counts_what_the_allocation_touches),
		cmocka_unit_test(invents_neither_offline_cpus_nor_caches),
		cmocka_unit_test(agrees_with_libc_on_this_machine),
		cmocka_unit_test(follows_a_binding_and_keeps_it),
		cmocka_unit_test(loads_no_plugin_and_neither_heeds_nor_changes_the_environment),
		TREE_TEST(fails_without_the_process_or_the_topology),
		TREE_TEST(busy_time_leaves_out_idle_stolen_and_guest_columns),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
