/* Starts a job of unknown needs on a profiling partition, measures it there, and moves it. */
#pragma once

#include "deploy/planner/plan.h"

struct two_stage {
	const struct plan_request *wanted;
	FILE *echo; /* gets the logs */
	bool is_quiet;
	struct run_folder run; /* the run that has the job now */
	struct job_file *job;  /* with the resources of the newest plan */
	char *fetched;	       /* the folder of the first run's downloads */
};

/* Whether the job file asks for two stages. */
bool two_stage_is_requested(const struct job_file *job);
/* Plans the first run: on the profiling partition, unless an earlier run has sized the job. */
bool two_stage_plan(struct two_stage *stages, struct plan *plan, struct error *error);
/* Returns when the job ends, or at an interrupt, which leaves it running. */
bool two_stage_run(struct two_stage *stages, const struct plan *plan, struct error *error);
void two_stage_free(struct two_stage *stages);
