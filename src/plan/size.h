/* How much each job should ask for, from its earlier runs. */
#pragma once

#include "base/array.h"
#include "plan/demand.h"

/* Runs are of one job if they have the same name or else program, user, nodes and tasks. */
struct sized_job {
	char *name, *user;
	char *label;  /* where the name does not tell the job: its program, or its name's start */
	char *family; /* its key, but for the tasks */
	ARRAY(struct demand) runs;
	bool has_finished;
};

struct sizing {
	double requested[RESOURCE_COUNT]; /* as for demand_of */
	ARRAY(struct sized_job) jobs;
	/* These three JSON objects serve only as hash tables with text keys. */
	json_t *job_numbers, *known_runs;
	json_t *parallel_numbers; /* of a job of several tasks, by the rest of its key */
};

void sizing_init(struct sizing *sizing);
/* An imported run that was added before is passed over, since exports overlap. */
void sizing_add(struct sizing *sizing, const struct fingerprint *fingerprint);
/* The jobs that waste most come first. */
struct size_advice_list sizing_advice(struct sizing *sizing);
void sizing_free(struct sizing *sizing);

/* The advice of `whorl size` for a single run. */
struct size_advice advice_for_run(const struct fingerprint *fingerprint);
