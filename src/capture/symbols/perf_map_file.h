/* Finds a process's /tmp/perf-PID.map, even if it is written as the process and its root end. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* A zeroed one finds nothing. */
struct perf_map_file {
	pid_t inner_pid; /* as the process knows itself */
	uid_t owner;
	int64_t start_ns; /* of the process, on the real-time clock */
	/* Its root, if the recorder can reach that by a path. Otherwise its /tmp is held open. */
	char *root;
	bool holds_folder;
	int folder;
};

/* `tid` is any live thread of the process. */
void perf_map_file_init(struct perf_map_file *map, pid_t tid);
/* A descriptor, or -1. A file of another user, or of an earlier process, does not count. */
int perf_map_file_open(const struct perf_map_file *map);
void perf_map_file_free(struct perf_map_file *map);
