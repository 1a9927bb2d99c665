#include "capture/probes/object.h"

#include <bpf/bpf.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "bpf/file_records.h"
#include "capture/probes/sampler.h"
#include "direct_probes.skel.h"
#include "host/process.h"
#include "probes.skel.h"
#include "usual_probes.skel.h"

#define KERNEL_STACK_BYTES 16384
#define MIN_RING_BYTES (4 << 20)
#define MAX_RING_BYTES (16 << 20)
#define RING_BYTES_PER_CPU (64 << 10)
#define RINGS_PER_LIMIT 8
/* Each entry that the table of open files may have costs 16 bytes from the start. */
#define LIMIT_BYTES_PER_OPEN_FILE 2048
#define MIN_OPEN_FILES 32768
/* A table fills only when this many users have each reached their limit. */
#define USERS_PER_TABLE 4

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

static void configure(struct probes_bpf *object, const struct object_options *options)
{
	unsigned set = options->hooks;
	bool storage = set & HOOK_BIT(HOOK_TASK_STORAGE);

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
	object->rodata->ring_bytes = ring_size(set, options->memory_bytes);
	bpf_map__set_max_entries(object->maps.ring, object->rodata->ring_bytes);
	bpf_map__set_max_entries(object->maps.percpu_rings, libbpf_num_possible_cpus());
	bpf_map__set_max_entries(
		object->maps.open_files,
		MIN(MAX(options->memory_bytes / LIMIT_BYTES_PER_OPEN_FILE, MIN_OPEN_FILES),
		    bpf_map__max_entries(object->maps.open_files)));
	configure_sharing(object, options->sharing);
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

/* The builds have the same programs, maps and variables. See bpf/README.md. */
static const void *build_for(const struct object_options *options, size_t *size)
{
	unsigned needed = HOOK_BIT(HOOK_TASK_STORAGE) | HOOK_BIT(HOOK_TASK_REGISTERS) |
			  HOOK_BIT(HOOK_FIND_VMA) | HOOK_BIT(HOOK_LOOP) | HOOK_BIT(HOOK_CALLS) |
			  HOOK_BIT(HOOK_PAGES);

	if (!(options->hooks & HOOK_BIT(HOOK_DIRECT_READS)))
		return probes_bpf__elf_bytes(size);
	if (options->sharing || (options->hooks & (needed | HOOK_BIT(HOOK_CALL_STARTS))) != needed)
		return direct_probes_bpf__elf_bytes(size);
	return usual_probes_bpf__elf_bytes(size);
}

struct probes_bpf *object_open(const struct object_options *options, int types)
{
	AUTO_FREE char *types_path = alloc_printf("/proc/self/fd/%d", types);
	LIBBPF_OPTS(bpf_object_open_opts, open_options, .btf_custom_path = types_path);
	struct probes_bpf *object = alloc_zeroed(1, sizeof(*object));
	int status = probes_bpf__create_skeleton(object);

	if (!status) {
		object->skeleton->data = build_for(options, &object->skeleton->data_sz);
		status = bpf_object__open_skeleton(object->skeleton, &open_options);
	}
	if (status) {
		probes_bpf__destroy(object);
		errno = -status;
		return NULL;
	}
	configure(object, options);
	return object;
}

void object_choose_programs(struct probes_bpf *object, unsigned chosen)
{
	for (int hook = 0; hook < HOOK_COUNT; hook++)
		for (const char *const *name = hooks[hook].programs; *name; name++)
			bpf_program__set_autoload(
				bpf_object__find_program_by_name(object->obj, *name),
				chosen & HOOK_BIT(hook));
}

int object_make_ring(const struct object_options *options)
{
	return bpf_map_create(BPF_MAP_TYPE_RINGBUF, "ring", 0, 0,
			      ring_size(options->hooks, options->memory_bytes), NULL);
}

int object_share_maps(struct probes_bpf *object, const struct probes_bpf *loaded)
{
	int status = 0;

	for (int i = 0; !status && i < loaded->skeleton->map_cnt; i++) {
		const struct bpf_map *map = *loaded->skeleton->maps[i].map;

		/* Each build lays out its constants in its own way. */
		if (bpf_map__autocreate(map) && !strstr(bpf_map__name(map), ".rodata"))
			status =
				bpf_map__reuse_fd(*object->skeleton->maps[i].map, bpf_map__fd(map));
	}
	return status;
}
