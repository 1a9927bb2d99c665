/* What the probes take of the kernel's memory, which is charged to the cgroup that loaded them. */
#pragma once

#include <stddef.h>

#include "capture/probes/loader.h"

/* Kernels before 6.4 tell only a table's greatest size, so this is worked out from the sizes. */
struct kernel_memory {
	size_t fixed_bytes;
	size_t thread_bytes, open_file_bytes, link_bytes; /* of each */
	size_t open_file_entries, link_entries;		  /* as the last sweep found them */
};

struct kernel_memory kernel_memory_of(const struct loaded_probes *loaded);
/* With so many living threads and open files. */
size_t kernel_memory_bytes(struct kernel_memory *memory, size_t threads, size_t open_files);
/* Beyond the first size, mapped files get no new entry in the tables; beyond the second, nothing.
 */
void kernel_memory_limit(const struct kernel_memory *memory, struct probes_bpf *object,
			 size_t crowded_bytes, size_t full_bytes);
