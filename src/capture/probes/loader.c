#include "capture/probes/loader.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/thread.h"
#include "bpf/file_records.h"
#include "capture/probes/heap.h"
#include "capture/probes/types.h"
#include "direct_probes.skel.h"
#include "host/process.h"
#include "probes.skel.h"

#define KERNEL_STACK_BYTES 16384
#define MIN_RING_BYTES (4 << 20)
#define MAX_RING_BYTES (16 << 20)
#define RING_BYTES_PER_CPU (64 << 10)
#define RINGS_PER_LIMIT 8
/* Each entry that the table of open files may have costs 16 bytes from the start. */
#define LIMIT_BYTES_PER_OPEN_FILE 2048
#define MIN_OPEN_FILES 32768
/* Loading with an expanded heap takes about this much. */
#define EXPANDED_HEAP_BYTES (48 << 20)
/* A table fills only when this many users have each reached their limit. */
#define USERS_PER_TABLE 4

static int print_libbpf(enum libbpf_print_level level, const char *format, va_list arguments)
{
	return level != LIBBPF_DEBUG && getenv("WHORL_DEBUG") ? vfprintf(stderr, format, arguments)
							      : 0;
}

void loader_silence_libbpf(void)
{
	libbpf_set_print(print_libbpf);
}

static size_t ring_size(unsigned set, size_t memory_bytes)
{
	size_t bytes = MIN_RING_BYTES << (set & HOOK_BIT(HOOK_CALL_STARTS) ? 2
					  : set & HOOK_BIT(HOOK_CALLS)	   ? 1
									   : 0);

	while (bytes < MAX_RING_BYTES && bytes < (size_t)sampler_own_cpus() * RING_BYTES_PER_CPU)
		bytes *= 2;
	while (bytes > MIN_RING_BYTES && bytes > memory_bytes / RINGS_PER_LIMIT)
		bytes /= 2;
	return bytes;
}

static struct bpf_program *program_of(const struct probes_bpf *object, enum hook hook, size_t index)
{
	const char *name =
		index < COUNT_OF(hooks[hook].programs) ? hooks[hook].programs[index] : NULL;

	return name ? bpf_object__find_program_by_name(object->obj, name) : NULL;
}

/* What every copy of the object is opened with. */
struct load_options {
	unsigned hooks;
	const struct sharing *sharing;
	int word_type;
	char *types_path;		 /* NULL for all of the kernel's */
	const struct probes_bpf *shared; /* whose maps to use; NULL to make them */
	size_t memory_bytes;
};

static void configure_sharing(struct probes_bpf *object, const struct sharing *sharing)
{
	unsigned recordings = sharing ? MAX_SHARED_RECORDINGS : 1;

	bpf_map__set_max_entries(object->maps.recordings, recordings);
	bpf_map__set_max_entries(object->maps.settings_table, recordings);
	bpf_map__set_max_entries(object->maps.page_totals, recordings);
	object->rodata->is_shared = sharing;
	object->rodata->opted_in_scope = sharing ? sharing->opted_in_scope : NO_OPT_IN;
	if (!sharing)
		return;
	object->rodata->opt_in_cgroup = sharing->opt_in_cgroup;
	for (int kind = 0; kind < SHARED_TABLE_COUNT; kind++)
		object->rodata->max_entries_per_user[kind] = sharing->max_entries_per_user[kind];
	bpf_map__set_max_entries(object->maps.open_files,
				 USERS_PER_TABLE * sharing->max_entries_per_user[TABLE_OPEN_FILES]);
	bpf_map__set_max_entries(object->maps.shmem_inodes,
				 USERS_PER_TABLE * sharing->max_entries_per_user[TABLE_INODES]);
	bpf_map__set_max_entries(object->maps.links,
				 USERS_PER_TABLE * sharing->max_entries_per_user[TABLE_LINKS]);
}

/* The daemon and each recorder run the same program, so their threads have the loader's name. */
static void configure_queues(struct probes_bpf *object)
{
	char name[16] = "";
	uint64_t start, mask = 0;

	prctl(PR_GET_NAME, name);
	memcpy(&start, name, sizeof(start));
	memset(&mask, 0xff, MIN(strlen(name) + 1, sizeof(mask)));
	object->rodata->recorder_name = start & mask;
	object->rodata->recorder_name_mask = mask;
	object->rodata->loader_pid = process_self();
	bpf_map__set_max_entries(object->maps.cpu_holders, libbpf_num_possible_cpus());
}

static void configure(struct probes_bpf *object, const struct load_options *load_options)
{
	unsigned set = load_options->hooks;
	bool storage = set & HOOK_BIT(HOOK_TASK_STORAGE);

	object->rodata->word_type = load_options->word_type;
	object->rodata->use_task_storage = storage;
	/* Both helpers need the typed task pointer that comes with task storage. */
	object->rodata->use_task_registers = storage && set & HOOK_BIT(HOOK_TASK_REGISTERS);
	object->rodata->use_find_vma = storage && set & HOOK_BIT(HOOK_FIND_VMA);
	object->rodata->own_pid_namespace = process_visible_namespace();
	/* An arm64 stack is at least a page, which may be 64 KiB. */
	object->rodata->kernel_stack_bytes = MAX(KERNEL_STACK_BYTES, sysconf(_SC_PAGESIZE));
	object->rodata->page_bytes = sysconf(_SC_PAGESIZE);
	object->rodata->use_loop = set & HOOK_BIT(HOOK_LOOP);
	object->rodata->is_counting_files = set & HOOK_BIT(HOOK_CALLS);
	object->rodata->is_counting_pages = set & HOOK_BIT(HOOK_PAGES);
	object->rodata->is_tracing = set & HOOK_BIT(HOOK_CALL_STARTS);
	object->rodata->ring_bytes = ring_size(set, load_options->memory_bytes);
	bpf_map__set_max_entries(object->maps.ring, object->rodata->ring_bytes);
	bpf_map__set_max_entries(object->maps.percpu_rings, libbpf_num_possible_cpus());
	bpf_map__set_max_entries(
		object->maps.open_files,
		MIN(MAX(load_options->memory_bytes / LIMIT_BYTES_PER_OPEN_FILE, MIN_OPEN_FILES),
		    bpf_map__max_entries(object->maps.open_files)));
	configure_sharing(object, load_options->sharing);
	configure_queues(object);
	if (!object->rodata->is_tracing)
		bpf_map__set_value_size(object->maps.open_files, UNTRACED_OPEN_FILE_BYTES);
	if (!object->rodata->is_counting_pages)
		bpf_map__set_max_entries(object->maps.address_spaces, 1);
	if (!object->rodata->is_counting_files) {
		bpf_map__set_max_entries(object->maps.open_files, 1);
		bpf_map__set_max_entries(object->maps.descriptors, 1);
	}
	bpf_map__set_autocreate(object->maps.thread_storage, storage);
	bpf_map__set_autocreate(object->maps.thread_table, !storage);
}

static int share_maps(struct probes_bpf *object, const struct probes_bpf *shared)
{
	int status = 0;

	for (int i = 0; shared && !status && i < shared->skeleton->map_cnt; i++) {
		const struct bpf_map *map = *shared->skeleton->maps[i].map;

		/* The shared constants were set before the kernel's types were known. */
		if (bpf_map__autocreate(map) && map != shared->maps.rodata)
			status =
				bpf_map__reuse_fd(*object->skeleton->maps[i].map, bpf_map__fd(map));
	}
	return status;
}

/* Both builds have the same programs, maps and variables, so one skeleton serves. */
static struct probes_bpf *open_object(const struct load_options *load_options, bool reads_directly)
{
	LIBBPF_OPTS(bpf_object_open_opts, options, .btf_custom_path = load_options->types_path);

	if (reads_directly)
		return (struct probes_bpf *)direct_probes_bpf__open_opts(&options);
	return probes_bpf__open_opts(&options);
}

/* Loads the programs of those hooks, with HOOK_DIRECT_READS if that is among them. Sets errno. */
static struct probes_bpf *load_object(const struct load_options *load_options, unsigned programs)
{
	struct probes_bpf *object =
		open_object(load_options, programs & HOOK_BIT(HOOK_DIRECT_READS));
	struct bpf_program *program;

	if (!object)
		return NULL;
	configure(object, load_options);
	for (int hook = 0; hook < HOOK_COUNT; hook++)
		for (size_t i = 0; (program = program_of(object, hook, i)); i++)
			bpf_program__set_autoload(program, programs & HOOK_BIT(hook));

	int status = share_maps(object, load_options->shared) ?: probes_bpf__load(object);

	if (!status)
		return object;
	probes_bpf__destroy(object);
	errno = -status;
	return NULL;
}

static void drop_hook(struct loaded_probes *loaded, enum hook hook, const char *why)
{
	if (loaded->hooks & HOOK_BIT(hook))
		loaded->absences[hook] = alloc_printf("the %s hook %s", hooks[hook].name, why);
	loaded->hooks &= ~HOOK_BIT(hook);
}

static void drop_dependants(struct loaded_probes *loaded)
{
	if (!(loaded->hooks & HOOK_BIT(HOOK_WALK)))
		drop_hook(loaded, HOOK_ADOPTION, "needs the walk hook");
	for (int hook = 0; hook < HOOK_COUNT && !(loaded->hooks & HOOK_BIT(HOOK_CALLS)); hook++)
		if (HOOKS_AFTER_CALLS & HOOK_BIT(hook))
			drop_hook(loaded, hook, "needs the calls hook");
}

static bool explain_refusal(struct error *error)
{
	if (errno == EPERM && geteuid() != 0) {
		error_set(error, "cannot load the probes: permission denied");
		return error_remedy(error,
				    "For the full profile, run whorl with sudo, or ask an "
				    "administrator to start `whorl daemon`. See `whorl doctor`.");
	}
	if (access("/sys/kernel/btf/vmlinux", R_OK)) {
		error_set(error, "cannot load the probes: this kernel has no BTF type information");
		return error_remedy(error, "The kernel must be built with CONFIG_DEBUG_INFO_BTF, "
					   "and /sys must be mounted.");
	}
	error_system(error, "cannot load the probes");
	return error_remedy(
		error,
		error->number == EPERM
			? "Run whorl on the host, outside any container."
			: "Run `WHORL_DEBUG=1 whorl doctor` to see the kernel's own message.");
}

struct hook_group {
	const struct load_options *load_options;
	unsigned hooks;
	struct probes_bpf **holders;
	int failure; /* errno */
};

/* Where the kernel refuses some program, each hook is tried alone. */
static void *load_group(void *context)
{
	struct hook_group *group = context;
	unsigned direct = group->load_options->hooks & HOOK_BIT(HOOK_DIRECT_READS);
	struct probes_bpf *together =
		group->hooks ? load_object(group->load_options, group->hooks | direct) : NULL;

	for (int hook = 0; hook < HOOK_COUNT; hook++) {
		if (!(group->hooks & HOOK_BIT(hook)) || !hooks[hook].programs[0])
			continue;
		group->holders[hook] = together ?: load_object(group->load_options, HOOK_BIT(hook));
		if (!group->holders[hook] && HOOK_BIT(hook) & ESSENTIAL_HOOKS) {
			group->failure = errno;
			break;
		}
	}
	return NULL;
}

/* The verifier takes most of whorl's start-up time, so two threads share the work. */
static bool load_programs(struct loaded_probes *loaded, const struct load_options *load_options,
			  struct error *error)
{
	unsigned half = loaded->hooks & HOOK_BIT(HOOK_CALLS)
				? HOOK_BIT(HOOK_CALLS) | HOOK_BIT(HOOK_RINGS)
				: HOOK_BIT(HOOK_SAMPLES) | HOOK_BIT(HOOK_SOCKET_LENGTHS) |
					  HOOK_BIT(HOOK_WALK);

	half |= HOOK_BIT(HOOK_PAGES);

	struct hook_group optional = {load_options, loaded->hooks & half, loaded->holders, 0};
	struct hook_group rest = {load_options, loaded->hooks & ~half, loaded->holders, 0};

	thread_run_both(load_group, &rest, load_group, &optional);
	errno = rest.failure;
	if (rest.failure)
		return explain_refusal(error);
	for (int hook = 0; hook < HOOK_COUNT; hook++)
		if (hooks[hook].programs[0] && !loaded->holders[hook])
			drop_hook(loaded, hook, "is refused by this kernel");
	drop_dependants(loaded);
	return true;
}

struct kernel_inspection {
	struct loaded_probes *loaded;
	int word_type;
	int types; /* a descriptor, or -1 */
};

/* Also drops the hooks whose tracepoints the kernel lacks. */
static void *inspect_kernel(void *context)
{
	struct kernel_inspection *inspection = context;
	struct loaded_probes *loaded = inspection->loaded;
	struct btf *kernel = btf__load_vmlinux_btf();
	struct probes_bpf *object = kernel ? probes_bpf__open() : NULL;

	inspection->types = object ? types_extract(kernel, bpf_object__btf(object->obj)) : -1;
	if (kernel && loaded->hooks & HOOK_BIT(HOOK_SOCKET_LENGTHS) &&
	    btf__find_by_name_kind(kernel, "btf_trace_sock_send_length", BTF_KIND_TYPEDEF) < 0)
		drop_hook(loaded, HOOK_SOCKET_LENGTHS, "is not in this kernel");
	if (kernel && btf__find_by_name_kind(kernel, "maple_range_64", BTF_KIND_STRUCT) < 0)
		drop_hook(loaded, HOOK_FAULTS, "is not in this kernel");
	inspection->word_type =
		kernel ? btf__find_by_name_kind(kernel, "__kernel_timespec", BTF_KIND_STRUCT) : -1;
	if (inspection->word_type < 0 ||
	    btf__find_by_name_kind(kernel, "bpf_rdonly_cast", BTF_KIND_FUNC) < 0)
		drop_hook(loaded, HOOK_DIRECT_READS, "is not in this kernel");
	probes_bpf__destroy(object);
	btf__free(kernel);
	return NULL;
}

static char *path_of_types(int descriptor)
{
	return descriptor < 0 ? NULL : alloc_printf("/proc/self/fd/%d", descriptor);
}

struct maps {
	struct load_options load_options;
	struct probes_bpf *object;
	int failure; /* errno */
};

/* Maps need none of the kernel's types, so they are made while those are read. */
static void *make_maps(void *context)
{
	struct maps *maps = context;
	AUTO_CLOSE int types = types_none();
	AUTO_FREE char *types_path = path_of_types(types);
	struct load_options load_options = maps->load_options;

	load_options.types_path = types_path;
	maps->object = load_object(&load_options, 0);
	maps->failure = errno;
	return NULL;
}

static bool load(struct loaded_probes *loaded, struct error *error)
{
	struct kernel_inspection inspection = {.loaded = loaded};
	struct maps maps = {.load_options = {.hooks = loaded->hooks,
					     .sharing = loaded->sharing,
					     .memory_bytes = loaded->memory_bytes}};

	thread_run_both(inspect_kernel, &inspection, make_maps, &maps);

	AUTO_CLOSE int types = inspection.types;
	AUTO_FREE char *types_path = path_of_types(types);
	struct load_options load_options = {loaded->hooks, loaded->sharing, inspection.word_type,
					    types_path,	   maps.object,	    loaded->memory_bytes};

	loaded->object = maps.object;
	errno = maps.failure;
	return loaded->object ? load_programs(loaded, &load_options, error)
			      : explain_refusal(error);
}

static struct bpf_link **link_of(const struct probes_bpf *object, const struct bpf_program *program)
{
	const struct bpf_prog_skeleton *entry = object->skeleton->progs;

	while (*entry->prog != program)
		entry++;
	return entry->link;
}

static bool attach(struct loaded_probes *loaded, enum hook hook, struct error *error)
{
	struct probes_bpf *holder = loaded->holders[hook];
	struct bpf_program *program;

	for (size_t i = 0; (program = program_of(holder, hook, i)); i++) {
		struct bpf_link **link = link_of(holder, program);

		if (hook == HOOK_SAMPLES)
			return sampler_start(loaded->samplers, SAMPLED_CLOCK,
					     bpf_program__fd(program), error);
		if (hook == HOOK_FAULTS)
			return sampler_start(loaded->samplers, SAMPLED_MINOR_FAULTS,
					     bpf_program__fd(program), error) &&
			       sampler_start(loaded->samplers, SAMPLED_MAJOR_FAULTS,
					     bpf_program__fd(program), error);
		*link = bpf_program__attach(program);
		if (!*link && program == holder->progs.on_ring_request)
			*link = bpf_program__attach_raw_tracepoint(program, "io_uring_submit_sqe");
		if (!*link)
			return error_system(error, "cannot attach %s", bpf_program__name(program));
	}
	return true;
}

/* Otherwise the hook's programs that were attached would keep counting. */
static void detach(struct loaded_probes *loaded, enum hook hook)
{
	struct bpf_program *program;

	for (size_t i = 0; (program = program_of(loaded->holders[hook], hook, i)); i++)
		bpf_link__destroy(TAKE(*link_of(loaded->holders[hook], program)));
	for (int event = 0; event < SAMPLED_EVENTS; event++)
		if (hook == sampler_hook(event))
			sampler_pause(&loaded->samplers[event]);
}

bool loader_attach(struct loaded_probes *loaded, unsigned wanted, struct error *error)
{
	for (int hook = 0; hook < HOOK_COUNT; hook++) {
		bool is_wanted = wanted & loaded->hooks & HOOK_BIT(hook);

		if (is_wanted == !!(loaded->attached & HOOK_BIT(hook)))
			continue;
		if (!is_wanted ||
		    (hook != HOOK_SAMPLES && hook != HOOK_FAULTS && !attach(loaded, hook, error))) {
			detach(loaded, hook);
			if (is_wanted)
				return false;
		}
		loaded->attached ^= HOOK_BIT(hook);
	}
	return true;
}

static bool may_load(void)
{
	int map = bpf_map_create(BPF_MAP_TYPE_RINGBUF, NULL, 0, 0, sysconf(_SC_PAGESIZE), NULL);

	return map >= 0 && !close(map);
}

static bool load_and_attach(struct loaded_probes *loaded, struct error *error)
{
	if (!may_load())
		return explain_refusal(error);
	if (!process_visible_namespace()) {
		error_set(error, "cannot load the probes: /proc does not show whorl's processes");
		return error_remedy(error, "Mount /proc for this PID namespace.");
	}

	unsigned features = hooks_supported_features() | HOOK_BIT(HOOK_DIRECT_READS);

	for (int hook = 0; hook < HOOK_COUNT; hook++)
		if (!hooks[hook].programs[0] && !(features & HOOK_BIT(hook)))
			drop_hook(loaded, hook, "is not in this kernel");
	if (!hooks_may_allocate()) {
		drop_hook(loaded, HOOK_RINGS, "is not in this kernel");
		drop_hook(loaded, HOOK_FAULTS, "is not in this kernel");
	}
	drop_dependants(loaded);
	if (!load(loaded, error))
		return false;
	for (int hook = 0; hook < HOOK_COUNT; hook++) {
		if (!(loaded->hooks & HOOK_BIT(hook)) || attach(loaded, hook, error))
			continue;
		if (HOOK_BIT(hook) & ESSENTIAL_HOOKS)
			return false;

		AUTO_FREE char *why = alloc_printf("failed: %s", error->cause);

		detach(loaded, hook);
		drop_hook(loaded, hook, why);
		drop_dependants(loaded);
	}
	loaded->attached = loaded->hooks;
	return true;
}

bool loader_load(struct loaded_probes *loaded, unsigned wanted, const struct sharing *sharing,
		 size_t memory_bytes, struct error *error)
{
	struct rlimit locked_memory;
	unsigned off;

	*loaded = (struct loaded_probes){
		.hooks = wanted, .sharing = sharing, .memory_bytes = memory_bytes};
	if (!hooks_switched_off(&off, error))
		return false;
	if (off & ESSENTIAL_HOOKS) {
		error_set(error, "WHORL_WITHOUT switches the probes off");
		return error_remedy(error, "Unset WHORL_WITHOUT to get the full profile.");
	}
	for (int hook = 0; hook < HOOK_COUNT; hook++)
		if (off & HOOK_BIT(hook))
			drop_hook(loaded, hook, "is switched off by WHORL_WITHOUT");
	loader_silence_libbpf();
	/* libbpf may raise this limit, and the job would inherit it. */
	getrlimit(RLIMIT_MEMLOCK, &locked_memory);

	void *heap_region = memory_bytes >= EXPANDED_HEAP_BYTES ? heap_expand() : NULL;
	bool done = load_and_attach(loaded, error);

	heap_trim(heap_region);
	setrlimit(RLIMIT_MEMLOCK, &locked_memory);
	if (!done)
		loader_unload(loaded);
	return done;
}

void loader_unload(struct loaded_probes *loaded)
{
	for (int event = 0; event < SAMPLED_EVENTS; event++)
		sampler_stop(&loaded->samplers[event]);
	probes_bpf__destroy(loaded->object);
	for (int hook = 0; hook < HOOK_COUNT; hook++) {
		struct probes_bpf *holder = loaded->holders[hook];

		for (int other = hook; other < HOOK_COUNT; other++)
			if (loaded->holders[other] == holder)
				loaded->holders[other] = NULL;
		probes_bpf__destroy(holder);
		free(loaded->absences[hook]);
	}
	*loaded = (struct loaded_probes){0};
}

uint64_t loader_skipped_runs(const struct loaded_probes *loaded, enum hook hook)
{
	struct bpf_program *program;
	uint64_t skipped = 0;

	for (size_t i = 0; loaded->hooks & HOOK_BIT(hook) &&
			   (program = program_of(loaded->holders[hook], hook, i));
	     i++) {
		struct bpf_prog_info info = {0};
		__u32 size = sizeof(info);

		if (!bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size))
			skipped += info.recursion_misses;
	}
	return skipped;
}
