/* Repeated measurements of one rate, and how they become a figure of the target. */
#pragma once

#include "model/target.h"

struct readings {
	ARRAY(double) rates;
	double work, seconds;
};

enum rate_statistic {
	/* For processors, which any interference can only slow down. */
	RATE_UPPER_QUARTILE,
	/* Total work over total time. For devices, whose bursts say little about a job's time. */
	RATE_MEAN,
};

double survey_now_s(void);

void readings_add(struct readings *readings, double work, double elapsed_s);
void readings_free(struct readings *readings);

/*
 * Sets `figure`, a member of the target, and its spread. If its key does not end in _per_s, it gets
 * the time of one unit of work.
 */
void readings_store(struct readings *readings, enum rate_statistic statistic, struct target *target,
		    double *figure);
/* Says why a figure of the target is null. */
void survey_explain(struct target *target, const double *figure, const char *reason);
/* The same for a section or a list. */
void survey_explain_key(struct target *target, const char *key, const char *reason);
