/* The earlier runs of a job that had the same workload. */
#pragma once

#include "deploy/changes/workload.h"
#include "deploy/runs/run_folder.h"

/* The share of a run's time from which a finding affects the next plan. */
#define EXPENSIVE_SHARE 0.25

struct earlier_run {
	struct run_folder run;
	struct fingerprint *fingerprint;
	const char *partition, *name;
	double ranks, threads, wall_s;
	bool is_complete;      /* it did the whole problem, and succeeded */
	double usable_threads; /* how many each rank could keep busy */
	bool was_badly_bound;  /* its threads were bound, and queued for their CPUs */
};

/* A limit that ended a run. */
struct exceeded_limit {
	char *run_name;
	bool is_memory;	    /* or else time */
	bool was_requested; /* by the job file, and not chosen by whorl */
	double amount;	    /* NAN for a default of the scheduler that is not known */
};

struct history {
	ARRAY(struct earlier_run) runs;	       /* the newest comes first */
	ARRAY(struct exceeded_limit) exceeded; /* since the last complete run */
	struct workload workload;	       /* as it is now; set only by history_load */
	/* The newest run with the same steps but another workload, and what changed; or NULL. */
	char *changed_run, *change;
};

void history_load(struct history *history, const struct job_file *job, const struct site *site);
/* Adds a run if it has a fingerprint. `so_far` is that of a run that has not ended, or NULL. */
void history_add(struct history *history, const char *path, const struct fingerprint *so_far);
void history_close(struct history *history);

/* The run to plan from: the median of those closest to the job's request, or a pilot, or NULL. */
const struct earlier_run *history_baseline(const struct history *history,
					   const struct job_file *job);
/*
 * Whether the run's time holds for that record: both have the same layout, image, storage and
 * advice, apart from threads that the run could not use and a binding that did no harm. The
 * partition may differ.
 */
bool history_holds_for(const struct earlier_run *past, const struct run_record *record);
bool history_are_alike(const struct earlier_run *a, const struct earlier_run *b);
bool history_have_same_image(const struct earlier_run *a, const struct earlier_run *b);
/* Whether it had more runnable threads than OMP_NUM_THREADS. */
bool history_has_extra_threads(const struct earlier_run *past);
