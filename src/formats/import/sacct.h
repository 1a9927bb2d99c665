/* Slurm's accounts: a row for each job, and one with its use for each step of it. */
#pragma once

#include "formats/import/importer.h"

enum sacct_column {
	SACCT_JOB_ID,
	SACCT_JOB_ID_RAW,
	SACCT_CLUSTER,
	SACCT_JOB_NAME,
	SACCT_USER,
	SACCT_PARTITION,
	SACCT_STATE,
	SACCT_EXIT_CODE,
	SACCT_ELAPSED,
	SACCT_ELAPSED_RAW,
	SACCT_START,
	SACCT_END,
	SACCT_N_NODES,
	SACCT_ALLOC_NODES,
	SACCT_N_CPUS,
	SACCT_ALLOC_CPUS,
	SACCT_REQ_CPUS,
	SACCT_N_TASKS,
	SACCT_REQ_MEM,
	SACCT_ALLOC_TRES,
	SACCT_REQ_TRES,
	SACCT_TIME_LIMIT,
	SACCT_TIME_LIMIT_RAW,
	SACCT_TOTAL_CPU,
	SACCT_USER_CPU,
	SACCT_SYSTEM_CPU,
	SACCT_MAX_RSS,
	SACCT_AVE_RSS,
	SACCT_USAGE_MAX,
	SACCT_USAGE_TOTAL,
	SACCT_COMMENT,
	SACCT_SUBMIT_LINE,
};

/* One of the "jobs" of `sacct --json`, with its steps. The importer's `finish` ends them all. */
bool sacct_take_json(const json_t *job, struct reading *reading, struct error *why);
