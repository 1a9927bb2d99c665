/* The earlier runs of a job that did the same work. */
#pragma once

#include "deploy/work/work.h"

/* Of a core: what a launcher and libraries use beside the job's own threads. */
#define CPU_SLACK 0.2
/* Of a run's time, for a finding that the next plan must heed. */
#define COSTLY_SHARE 0.25

struct earlier_run {
	struct run_folder run;
	json_t *fingerprint;
	const char *partition, *name;
	double ranks, threads, wall_s;
	bool is_whole;	       /* it did all the work, and succeeded */
	double usable_threads; /* of a rank */
	bool was_hampered;     /* its threads were bound, and queued for their CPUs */
};

/* A limit that ended a run. */
struct shortfall {
	char *name;
	bool is_of_memory; /* or else of time */
	bool was_stated;
	double had; /* NAN for a default of the scheduler's that nothing tells */
};

struct history {
	ARRAY(struct earlier_run) runs;	    /* the newest comes first */
	ARRAY(struct shortfall) shortfalls; /* since the last whole run */
	struct work work;		    /* as it is now; its job is NULL unless it was loaded */
	/* The newest run with the same steps that was left out, and why; or NULL. */
	char *other_run, *change;
};

void history_load(struct history *history, const struct document *job, const struct site *site);
/* `so_far` is the fingerprint of a run that has not ended, or NULL. One with none is passed over.
 */
void history_add(struct history *history, const char *path, json_t *so_far);
/* The run to plan from: a usual one of those most like what the job states, or a pilot. Or NULL. */
const struct earlier_run *history_base(const struct history *history, const json_t *job);
/* Whether the run's time holds for a plan's record: they have the same layout, image and storage,
 * but for threads that the run could not use, and a binding that did no harm. The partition may
 * differ. */
bool history_holds_for(const struct earlier_run *past, const json_t *record);
/* Whether it had more threads ready to run than it was told to start. */
bool history_outnumbers_threads(const struct earlier_run *past);
bool history_are_alike(const struct earlier_run *a, const struct earlier_run *b);
void history_close(struct history *history);
