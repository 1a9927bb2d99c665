#include "capture/probes/kernel_memory.h"

#include <bpf/libbpf.h>
#include <sys/param.h>

#include "probes.skel.h"

#define PROGRAM_BYTES (1 << 20)
#define BUCKET_BYTES 16
/* What the kernel puts before an entry's key and value. */
#define ENTRY_HEADER_BYTES 64
#define STORAGE_HEADER_BYTES 256

static size_t power_of_two(size_t least)
{
	size_t size = 1;

	while (size < least)
		size *= 2;
	return size;
}

static size_t entry_bytes(const struct bpf_map *map)
{
	return ENTRY_HEADER_BYTES + bpf_map__key_size(map) + bpf_map__value_size(map);
}

static size_t fixed_bytes(const struct bpf_map *map)
{
	size_t entries = bpf_map__max_entries(map), cpus = libbpf_num_possible_cpus();
	size_t buckets = power_of_two(entries) * BUCKET_BYTES;

	switch (bpf_map__type(map)) {
	case BPF_MAP_TYPE_RINGBUF:
		return entries;
	case BPF_MAP_TYPE_PERCPU_ARRAY:
	case BPF_MAP_TYPE_PERCPU_HASH:
		return entries * bpf_map__value_size(map) * cpus;
	case BPF_MAP_TYPE_HASH:
	case BPF_MAP_TYPE_LRU_HASH:
		return buckets + (bpf_map__map_flags(map) & BPF_F_NO_PREALLOC
					  ? 0
					  : entries * entry_bytes(map));
	default:
		return entries * bpf_map__value_size(map);
	}
}

struct kernel_memory kernel_memory_of(const struct loaded_probes *loaded)
{
	const struct probes_bpf *object = loaded->object;
	const struct bpf_map *map, *threads = object->maps.thread_storage;
	struct kernel_memory memory = {
		.fixed_bytes = PROGRAM_BYTES,
		.open_file_bytes = power_of_two(entry_bytes(object->maps.open_files)),
		.link_bytes = power_of_two(entry_bytes(object->maps.links)),
	};

	bpf_object__for_each_map(map, object->obj) memory.fixed_bytes +=
		bpf_map__autocreate(map) ? fixed_bytes(map) : 0;
	if (bpf_map__autocreate(threads))
		memory.thread_bytes = power_of_two(entry_bytes(threads)) + STORAGE_HEADER_BYTES;
	return memory;
}

static size_t table_bytes(const struct kernel_memory *memory)
{
	return memory->open_file_entries * memory->open_file_bytes +
	       memory->link_entries * memory->link_bytes;
}

size_t kernel_memory_bytes(struct kernel_memory *memory, size_t threads, size_t open_files)
{
	/* An entry outlasts its file, and only a sweep counts those. */
	memory->open_file_entries = MAX(memory->open_file_entries, open_files);
	return memory->fixed_bytes + threads * memory->thread_bytes + table_bytes(memory);
}

void kernel_memory_limit(const struct kernel_memory *memory, struct probes_bpf *object,
			 size_t soft_bytes, size_t hard_bytes)
{
	object->bss->tables_are_crowded = table_bytes(memory) > soft_bytes;
	object->bss->tables_are_full = table_bytes(memory) > hard_bytes;
}
