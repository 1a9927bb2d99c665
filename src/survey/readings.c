#include "survey/readings.h"

#include <string.h>

#include "base/clock.h"
#include "base/statistics.h"

/* Fewer readings than this give no spread. */
#define FEWEST_READINGS 3

double survey_now_s(void)
{
	return seconds(clock_read_ns(CLOCK_MONOTONIC));
}

void readings_add(struct readings *readings, double work, double elapsed_s)
{
	if (!(work >= 0 && elapsed_s > 0))
		return;
	array_push(&readings->rates, {work / elapsed_s});
	readings->work += work;
	readings->seconds += elapsed_s;
}

void readings_free(struct readings *readings)
{
	array_free(&readings->rates);
}

static double significant_digits(double value, int digits)
{
	AUTO_FREE char *text = alloc_printf("%.*g", digits, value);

	return strtod(text, NULL);
}

static double quantile(const struct readings *readings, double share)
{
	return sorted_quantile(readings->rates.items, readings->rates.count, share);
}

/* The network is measured once for each route, and a faster route replaces a slower one. */
static void set_spread(struct target *target, const char *key, double share)
{
	array_each (row, &target->spread)
		if (!strcmp(row->key, key)) {
			row->share = share;
			return;
		}
	array_push(&target->spread, {alloc_string(key), share});
}

void readings_store(struct readings *readings, enum rate_statistic statistic, struct target *target,
		    double *figure)
{
	char key[TARGET_KEY_BYTES];

	array_sort(&readings->rates, compare_doubles);

	double rate = statistic == RATE_MEAN ? readings->work / readings->seconds
					     : quantile(readings, 0.75);

	if (!(rate > 0)) {
		*figure = NAN;
		survey_explain(target, figure, "the benchmark completed no work in its time slot");
		return;
	}
	target_key(target, figure, key);
	*figure = significant_digits(strstr(key, "_per_s") ? rate : 1 / rate, 4);
	if (readings->rates.count >= FEWEST_READINGS) {
		double range = quantile(readings, 0.75) - quantile(readings, 0.25);

		set_spread(target, key, significant_digits(range / 2 / rate, 2));
	}
}

void survey_explain(struct target *target, const double *figure, const char *reason)
{
	char key[TARGET_KEY_BYTES];

	survey_explain_key(target, target_key(target, figure, key), reason);
}

void survey_explain_key(struct target *target, const char *key, const char *reason)
{
	array_push(&target->unavailable, {alloc_string(key), alloc_string(reason)});
}
