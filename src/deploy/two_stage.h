/* Starts a job of unknown needs on a profiling partition, sizes it there, and moves it. */
#pragma once

#include "deploy/choices/plan.h"

struct two_stage {
	const struct plan *wanted; /* with its history */
	FILE *echo;		   /* gets the logs */
	bool is_quiet;
	struct run_folder run; /* the one that has the job; in the end, the last */
	struct document job;   /* as the current plan has it */
	char *fetched;	       /* the folder of the first run's downloads */
};

/* The plan of the first run: on the profiling partition, unless an earlier run sizes the job. */
bool two_stage_plan(struct two_stage *stages, struct plan *plan, struct error *error);
/* Returns when the job is over, or at an interrupt, which leaves it running. */
bool two_stage_run(struct two_stage *stages, const struct plan *plan, struct error *error);
void two_stage_free(struct two_stage *stages);
