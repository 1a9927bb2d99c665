#include "plan/goal.h"

#include <string.h>

#include "base/quantity.h"

static const char *const names[MEASURE_COUNT] = {"time", "energy", "cost"};

bool goal_parse_weights(struct goal *goal, const char *text)
{
	AUTO_FREE char *copy = alloc_string(text);
	double sum = 0;

	memset(goal->weights, 0, sizeof(goal->weights));
	for (char *rest = copy, *weight; (weight = strsep(&rest, ","));) {
		char *name = strsep(&weight, "=");
		int measure = 0;

		name += strspn(name, " ");
		name[strcspn(name, " ")] = '\0';
		while (measure < MEASURE_COUNT && strcasecmp(name, names[measure]) != 0)
			measure++;
		if (measure == MEASURE_COUNT)
			return false;
		sum += goal->weights[measure] = weight ? quantity_number(weight) : 1;
	}
	return sum > 0;
}

const char *goal_lacks(const struct goal *goal, const struct target *target)
{
	if (goal->weights[MEASURE_ENERGY] && isnan(target->watts))
		return "its file has no watts";
	if ((goal->weights[MEASURE_COST] || !isnan(goal->cost_limit)) &&
	    isnan(target->price_per_hour))
		return "its file has no price_per_hour";
	return NULL;
}

void goal_keep_best(double best[MEASURE_COUNT], const double values[MEASURE_COUNT])
{
	for (int measure = 0; measure < MEASURE_COUNT; measure++)
		if (values[measure] > 0 && !(values[measure] >= best[measure]))
			best[measure] = values[measure];
}

double goal_score(const struct goal *goal, const double values[MEASURE_COUNT],
		  const double best[MEASURE_COUNT])
{
	double sum = 0, weights = 0;

	for (int measure = 0; measure < MEASURE_COUNT; measure++) {
		if (goal->weights[measure] && values[measure] > 0)
			sum += goal->weights[measure] * values[measure] / best[measure];
		weights += goal->weights[measure];
	}
	return sum / weights;
}
