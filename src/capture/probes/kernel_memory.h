/* The kernel memory that the probes use, which is charged to the cgroup that loaded them. */
#pragma once

#include <stddef.h>

#include "capture/probes/loader.h"

/*
 * Kernels before 6.4 report only a map's maximum size, so this is calculated from the entry sizes.
 */
struct kernel_memory {
	size_t fixed_bytes;
	size_t thread_bytes, open_file_bytes, link_bytes; /* of each */
	size_t open_file_entries, link_entries;		  /* as the last sweep found them */
};

struct kernel_memory kernel_memory_of(const struct loaded_probes *loaded);
/* The total for this many live threads and open files. */
size_t kernel_memory_bytes(struct kernel_memory *memory, size_t threads, size_t open_files);
/*
 * Beyond `soft_bytes`, mapped files get no new entry in the tables. Beyond `hard_bytes`, nothing
 * does.
 */
void kernel_memory_limit(const struct kernel_memory *memory, struct probes_bpf *object,
			 size_t soft_bytes, size_t hard_bytes);
