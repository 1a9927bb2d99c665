/* A best-effort job that has started, in a cgroup of its own. */
#pragma once

#include "control/colocate/config.h"
#include "control/colocate/resctrl_group.h"

struct best_effort_job {
	struct undo_log *undo;
	char *name;
	struct job_demand demand;
	struct cpu_cgroup cgroup; /* closed in a dry run */
	pid_t child;		  /* 0 once it has exited, or if an earlier governor started it */
	double exit_code;	  /* NAN if it is not known */
	double trial_end_s;	  /* 0 after the trial */
	pid_t profiler;		  /* the `whorl attach` that records the trial */
	bool has_started_profiler, has_logged_failure, has_logged_yield;
	bool interferes; /* with a memory-sensitive container, so it must stay frozen */
	double used_s;
	/* The limits that are in force. */
	double quota_cores;
	char *cpus;
	bool is_frozen;
};

/* Makes the job's cgroup, so that limits can be set before the job starts. */
struct best_effort_job *best_effort_job_prepare(const struct best_effort_job_config *spec,
						const struct best_effort_settings *settings,
						struct undo_log *undo, struct error *error);
bool best_effort_job_start(struct best_effort_job *job, const struct best_effort_job_config *spec,
			   const struct best_effort_settings *settings,
			   const struct resctrl_group *resctrl, struct error *error);
/* Takes over a job that an earlier governor left in that cgroup. NULL if it has no process left. */
struct best_effort_job *best_effort_job_adopt(const char *name, const char *path,
					      struct undo_log *undo,
					      const struct resctrl_group *resctrl);
/* Lifts all of its limits except the idle class, and leaves it running. */
void best_effort_job_free(struct best_effort_job *job);

/* Updates its CPU time and exit code. Returns false once all of its processes have ended. */
bool best_effort_job_poll(struct best_effort_job *job);
/* Starts the profiler once the job runs, and reads the profile when the trial is over. */
void best_effort_job_advance_trial(struct best_effort_job *job, double now_s);
/* `cpus` may be NULL. Returns false if the quota or the CPUs could not be set. */
bool best_effort_job_limit(struct best_effort_job *job, double cores, const char *cpus,
			   bool is_frozen);
