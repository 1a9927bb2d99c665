/* Asks the kernel for the one mapping at an address: PROCMAP_QUERY, since Linux 6.11. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct queried_mapping {
	uint64_t start, end, file_offset, inode;
	char path[PATH_MAX]; /* as /proc/PID/maps gives it */
};

/* False if the address is not in executable code, or the process has gone. */
bool maps_query_code(pid_t pid, uint64_t address, struct queried_mapping *found);
bool maps_query_is_supported(void);
