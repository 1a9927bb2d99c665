/* One profile of a whole job, even of one that is running on other nodes. */
#pragma once

#include "host/schedulers/scheduler.h"
#include "store/job_profiles.h"

/*
 * As job_profiles_resolve. If recordings of the job are running, it waits for their snapshots, and
 * merges those with the steps that have ended. That takes seconds, and sets `is_running`.
 */
bool live_job_resolve(const char *folder, const char *job, struct merged_profile *merged,
		      bool *is_running, struct error *error);
/* What Slurm says of the job that --job names. QUEUE_UNKNOWN where there is no Slurm. */
enum queue_state live_job_state(const char *job);
