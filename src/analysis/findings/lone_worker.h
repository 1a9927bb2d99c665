/*
 * A program that could use several threads, and feeds a pipeline with one. Such tools work in
 * batches of many seconds, so the stage behind may have waited only once.
 */
#pragma once

#include "analysis/findings/diagnosis.h"

struct lone_worker {
	const struct wait_edge *edge; /* of the stage that it starves; NULL if there is none */
	int32_t stage;
	int needed; /* threads */
	double saving_s;
};

/* The one for which more threads would save the most. */
struct lone_worker lone_worker_find(const struct diagnosis *job);
/* `program` is the name to print. */
char *lone_worker_advice(const struct diagnosis *job, const struct lone_worker *worker,
			 const char *program);
