/* The recorder's side of one run of the helper. Nothing here blocks unless it is given time to. */
#pragma once

#include "capture/symbols/protocol.h"
#include "capture/symbols/sites.h"

/* A zeroed one is closed. */
struct naming_batch {
	bool is_open;
	int socket, helper_socket, replies;
	pid_t helper; /* 0 unless it runs */
	int64_t cpu_ns;
	size_t task_count, offset_count;
	struct batch_task {
		enum naming_kind kind;
		uint32_t first, count; /* among all offsets */
		enum naming_progress progress;
	} tasks[MAX_BATCH_TASKS];
	struct answer_place *answers; /* for each offset, once the helper has ended */
	FILE *stream;
};

/* Close it whatever the outcome. A large batch is answered on disk, if there is one. */
bool naming_batch_open(struct naming_batch *batch, struct helper_limits limits, bool is_large);
/* The descriptors are borrowed, and may be -1. Fails if the batch is full. */
bool naming_batch_add(struct naming_batch *batch, const struct naming_request *request,
		      size_t offset_count, const int descriptors[BINARY_PART_COUNT]);
bool naming_batch_start(struct naming_batch *batch);
/* Whether the helper has ended within that time. Each task's progress is then known. */
bool naming_batch_await(struct naming_batch *batch, int milliseconds);
/* Kills the helper. What it has answered stays valid. */
void naming_batch_stop(struct naming_batch *batch);
/* Passes on the task's answers. Those from DWARF count only if all of it was read. */
void naming_batch_read(struct naming_batch *batch, size_t task, struct name_sink sink);
int64_t naming_batch_memory_bytes(const struct naming_batch *batch);
void naming_batch_close(struct naming_batch *batch);
