/*
 * Names the profile's native and JIT locations while the job runs, so that the profile needs none
 * of the job's files. Locations wait in `sources`, and go to a helper process in batches.
 */
#pragma once

#include "capture/cpu_limit.h"
#include "capture/symbols/batch.h"
#include "capture/symbols/code_sources.h"

struct symbols {
	struct locations *locations;
	struct cpu_limit *cpu_limit;
	struct code_sources sources;
	struct naming_batch batch;
	struct pending_task {
		struct code_source *source;
		name_request_list requests;
		bool omits_lines;
	} tasks[MAX_BATCH_TASKS];
	int64_t spare_bytes;
	int64_t started_ns, next_batch_ns;
	int64_t unused_at_start_ns;
	int64_t deadline_ns;  /* for finishing */
	int64_t uncharged_ns; /* of the helpers' CPU time */
	bool is_finishing, is_out_of_time;
};

/* Both must outlive it. */
void symbols_init(struct symbols *symbols, struct locations *locations,
		  struct cpu_limit *cpu_limit);
void symbols_free(struct symbols *symbols);

/* The memory that it takes outside the recorder's heap. */
int64_t symbols_memory_bytes(const struct symbols *symbols);
/* The memory that the next helper may take. With `must_free`, one that is running is stopped. */
void symbols_limit(struct symbols *symbols, int64_t spare_bytes, bool must_free);
/*
 * Stores the names that have come, and starts the next batch when it is due. It does not wait.
 * `unused_ns` is the time of its CPUs that the job has not used so far.
 */
void symbols_tick(struct symbols *symbols, int64_t age_ns, int64_t unused_ns);
/* Once no more locations can come, starts a batch that runs beside the last save. */
void symbols_start_finishing(struct symbols *symbols);
/* Follows that. Names all that is left, within a few seconds. */
void symbols_finish(struct symbols *symbols);
/* Stores how many locations have no name, and why. */
void symbols_save(const struct symbols *symbols);
