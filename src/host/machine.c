#include "host/machine.h"

#include <hwloc.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

#define NO_PLUGINS "HWLOC_PLUGINS_PATH="
#define NO_ERRORS "HWLOC_HIDE_ERRORS=2"

#if HWLOC_API_VERSION >= 0x00020800
#define SKIP_EXTRAS                                                                                \
	(HWLOC_TOPOLOGY_FLAG_NO_DISTANCES | HWLOC_TOPOLOGY_FLAG_NO_MEMATTRS |                      \
	 HWLOC_TOPOLOGY_FLAG_NO_CPUKINDS)
#else
#define SKIP_EXTRAS 0
#endif

static hwloc_topology_t discover(void)
{
	hwloc_topology_t topology;

	if (hwloc_topology_init(&topology) != 0)
		return NULL;
	/* This component visits every CPU by rebinding the thread. Other architectures lack it. */
	hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
	/* The job may run in another cpuset than ours. */
	hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED | SKIP_EXTRAS);
	if (hwloc_topology_load(topology) == 0 &&
	    hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_CORE) > 0)
		return topology;
	hwloc_topology_destroy(topology);
	return NULL;
}

static bool is_environment_set_up;

void machine_set_up_environment(void)
{
	static ARRAY(char *) settings;

	for (char **setting = environ; setting && *setting; setting++)
		if (!text_starts_with(*setting, "HWLOC_"))
			array_push(&settings, {*setting});
	array_push(&settings, {NO_PLUGINS});
	array_push(&settings, {NO_ERRORS});
	array_push(&settings, {NULL});
	environ = settings.items;
	is_environment_set_up = true;
}

/*
 * hwloc takes these settings from the environment alone, and its plug-ins pull in OpenCL, X11 and
 * libxml2. Swapping the whole environment leaves nothing for the job to inherit, and keeps a
 * user's HWLOC_XMLFILE from describing some other machine.
 */
static hwloc_topology_t load_topology(const char *root)
{
	if (is_environment_set_up && !*root)
		return discover();

	AUTO_FREE char *root_setting = *root ? alloc_printf("HWLOC_FSROOT=%s", root) : NULL;
	char *settings[] = {NO_PLUGINS, NO_ERRORS, root_setting, NULL};
	char **original = environ;

	environ = settings;
	hwloc_topology_t topology = discover();

	environ = original;
	return topology;
}

static bool read_affinity(const char *root, pid_t pid, hwloc_bitmap_t mask, struct error *error)
{
	static const char key[] = "\nCpus_allowed_list:\t";
	AUTO_FREE char *status = file_text("%s/proc/%d/status", root, pid);

	if (!status)
		return error_system(error, "cannot read the affinity of process %d", pid);
	char *line = strstr(status, key);

	if (line)
		*strchrnul(line + 1, '\n') = '\0';
	if (!line || hwloc_bitmap_list_sscanf(mask, line + strlen(key)) != 0)
		return error_set(error, "the kernel shows no affinity for process %d", pid);
	return true;
}

static unsigned count_allocated(hwloc_topology_t topology, hwloc_obj_type_t type,
				hwloc_const_cpuset_t allocation, uint64_t *cache_bytes)
{
	hwloc_obj_t object = NULL;
	unsigned count = 0;

	while ((object = hwloc_get_next_obj_covering_cpuset_by_type(topology, allocation, type,
								    object))) {
		count++;
		if (cache_bytes)
			*cache_bytes += object->attr->cache.size;
	}
	return count;
}

static void describe_caches(struct machine *machine, hwloc_topology_t topology,
			    hwloc_const_cpuset_t allocation)
{
	static const hwloc_obj_type_t levels[] = {HWLOC_OBJ_L1CACHE, HWLOC_OBJ_L2CACHE,
						  HWLOC_OBJ_L3CACHE, HWLOC_OBJ_L4CACHE};

	for (unsigned i = 0; i < COUNT_OF(levels); i++) {
		uint64_t bytes = 0;
		unsigned instances = count_allocated(topology, levels[i], allocation, &bytes);

		if (instances && bytes)
			array_push(&machine->caches, {i + 1, bytes / instances, instances});
	}
}

static void describe_nodes(struct machine *machine, hwloc_topology_t topology)
{
	int last = hwloc_bitmap_last(hwloc_topology_get_topology_cpuset(topology));

	for (int number = 0; number <= last; number++) {
		hwloc_obj_t cpu = hwloc_get_pu_obj_by_os_index(topology, number);

		/* Nodes without CPUs (HBM, CXL) count as local too, but are numbered later. */
		array_push(&machine->node_of_cpu, {cpu ? hwloc_bitmap_first(cpu->nodeset) : -1});
	}
}

static void describe_cores(struct machine *machine, hwloc_topology_t topology,
			   hwloc_const_cpuset_t allocation)
{
	for (hwloc_obj_t core = NULL; (core = hwloc_get_next_obj_covering_cpuset_by_type(
					       topology, allocation, HWLOC_OBJ_CORE, core));) {
		int cpu = hwloc_bitmap_first(core->cpuset);

		while (!hwloc_bitmap_isset(allocation, cpu))
			cpu = hwloc_bitmap_next(core->cpuset, cpu);
		array_push(&machine->core_cpus, {cpu});
	}
	machine->allocated_cores = machine->core_cpus.count;
}

void machine_describe(struct machine *machine, struct hwloc_topology *topology,
		      const struct hwloc_bitmap_s *allocation)
{
	hwloc_obj_t whole = hwloc_get_root_obj(topology);
	hwloc_obj_t package = hwloc_get_obj_by_type(topology, HWLOC_OBJ_PACKAGE, 0);

	machine->cpu_model =
		alloc_string(hwloc_obj_get_info_by_name(package ? package : whole, "CPUModel"));
	machine->memory_bytes = whole->total_memory;
	machine->logical_cpus = hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_PU);
	machine->cores = hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_CORE);
	machine->numa_nodes = hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_NUMANODE);
	machine->allocated_cpus = count_allocated(topology, HWLOC_OBJ_PU, allocation, NULL);
	describe_cores(machine, topology, allocation);
	describe_nodes(machine, topology);
	describe_caches(machine, topology, allocation);
}

static void free_bitmap(hwloc_bitmap_t *bitmap)
{
	hwloc_bitmap_free(*bitmap);
}

bool machine_read(struct machine *machine, const char *root, pid_t pid, struct error *error)
{
	CLEANUP(free_bitmap) hwloc_bitmap_t allocation = alloc_checked(hwloc_bitmap_alloc());
	struct utsname system;

	*machine = (struct machine){0};
	if (!read_affinity(root, pid, allocation, error))
		return false;
	hwloc_topology_t topology = load_topology(root);

	if (!topology)
		return error_set(error, "no CPU topology under %s/sys", root);
	machine_describe(machine, topology, allocation);
	hwloc_topology_destroy(topology);

	uname(&system);
	machine->host_name = alloc_string(system.nodename);
	machine->architecture = alloc_string(system.machine);
	machine->kernel_release = alloc_string(system.release);
	return true;
}

void machine_free(struct machine *machine)
{
	free(machine->host_name);
	free(machine->architecture);
	free(machine->kernel_release);
	free(machine->cpu_model);
	array_free(&machine->node_of_cpu);
	array_free(&machine->core_cpus);
	array_free(&machine->caches);
	*machine = (struct machine){0};
}

bool machine_busy_s(const char *root, double *busy_s, struct error *error)
{
	AUTO_FREE char *text = file_text("%s/proc/stat", root);
	double user, niced, system, hard_irq, soft_irq;

	if (!text)
		return error_system(error, "cannot read %s/proc/stat", root);
	/* Idle and I/O wait are skipped. The later guest columns are already part of user time. */
	if (sscanf(text, "cpu %lf %lf %lf %*f %*f %lf %lf", &user, &niced, &system, &hard_irq,
		   &soft_irq) != 5)
		return error_set(error, "no CPU times in %s/proc/stat", root);
	*busy_s = (user + niced + system + hard_irq + soft_irq) / sysconf(_SC_CLK_TCK);
	return true;
}

unsigned machine_vector_bits(void)
{
#ifdef __x86_64__
	return __builtin_cpu_supports("avx512f") ? 512 : __builtin_cpu_supports("avx") ? 256 : 128;
#else
	int length = prctl(PR_SVE_GET_VL);

	return length > 0 ? (length & PR_SVE_VL_LEN_MASK) * 8 : 128;
#endif
}
