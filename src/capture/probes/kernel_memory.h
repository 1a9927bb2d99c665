/* What the probes take of the kernel's memory, which is charged to the cgroup that loaded them. */
#pragma once

#include <stddef.h>

#include "capture/probes/loader.h"

/* Kernels before 6.4 tell only a table's greatest size, so this is worked out from the sizes. */
struct kernel_memory {
	size_t fixed_bytes;
	size_t thread_bytes, opening_bytes, link_bytes; /* of each */
};

struct kernel_memory kernel_memory_of(const struct loaded_probes *loaded);
