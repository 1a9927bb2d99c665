/* Groups runs into jobs, and gives each job its advice. */
#pragma once

#include "base/text_index.h"
#include "plan/demand.h"

/* Runs belong to one job if they share the name (or program), user, nodes and tasks. */
struct sized_job {
	char *name, *user;
	char *label;   /* if the name is generic or truncated: the program, or the name's start */
	size_t family; /* equal for jobs that differ only in their number of tasks */
	ARRAY(struct demand) runs;
	bool has_finished;
};

struct sizing {
	double requested[RESOURCE_COUNT]; /* as for demand_of */
	ARRAY(struct sized_job) jobs;
	struct text_index job_keys, families, known_runs;
	ARRAY(long) parallel_jobs; /* by family: the index of its job with several tasks, or -1 */
};

void sizing_init(struct sizing *sizing);
/* A run that was already added is skipped, because accounting exports often overlap. */
void sizing_add(struct sizing *sizing, const struct fingerprint *fingerprint);
/* The jobs that waste most come first. */
struct size_advice_list sizing_advice(struct sizing *sizing);
void sizing_free(struct sizing *sizing);

/* The advice of `whorl size` for a single run. */
struct size_advice advice_for_run(const struct fingerprint *fingerprint);
