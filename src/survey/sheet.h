/* The target that a survey fills in. A key is a path, as in "caches[1].latency_s". */
#pragma once

#include "base/array.h"
#include "model/legacy.h"

/* Repeated measurements of one rate. */
struct readings {
	ARRAY(double) rates;
	double work, seconds;
};

enum summary {
	/* The upper quartile. Whatever disturbs a processor slows it. */
	SUMMARY_UNDISTURBED,
	/* All work over all time. A device's bursts are no guide to a job's time. */
	SUMMARY_SUSTAINED,
};

double survey_now_s(void);

void readings_add(struct readings *readings, double work, double elapsed_s);
void readings_free(struct readings *readings);

/* Takes over `value`. The rows of a list are made in order. */
void sheet_set(json_t *sheet, const char *key, json_t *value);
/* With its spread. A key that is no rate gets the time of one unit of work. */
void sheet_enter(json_t *sheet, const char *key, struct readings *readings, enum summary summary);
void sheet_withhold(json_t *sheet, const char *key, const char *reason);
