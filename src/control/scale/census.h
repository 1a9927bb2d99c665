/* What a queue tells. Its figures go straight into a forecast. */
#pragma once

#include "control/scale/forecast.h"
#include "model/legacy.h"

struct census {
	struct forecast forecast;
	ARRAY(char *) categories; /* of each batch */
	json_t *batch_numbers, *worker_numbers;
	json_t *finished;      /* how many ever, by category; NULL if the queue does not count */
	json_t *task_ids;      /* the category of each running task */
	bool has_waiting_gang; /* a job that needs several workers at once, and leaves some idle */
	double stuck;	       /* waiting tasks that were taken out of the forecast */
};

struct census census_new(void);
/* Each gives the row's number, and adds it if it is new. */
size_t census_batch(struct census *census, const char *category, struct size asked);
size_t census_worker(struct census *census, const char *name, struct size size);
/* -1 if there is none. */
long census_find_worker(const struct census *census, const char *name);
void census_add_running(struct census *census, const char *id, size_t batch, size_t worker,
			double age_s);
void census_free(struct census *census);
