#include "plan/calibration.h"

#include <string.h>

/* The uncorrected model weighs as much as this many observations with identical features. */
#define MODEL_WEIGHT 0.5
#define SAME_JOB_WEIGHT 8
/* At each of these differences, an observation keeps about a third of its weight. */
#define SHARE_SCALE 0.5
#define CORES_SCALE 0.5
#define WALL_SCALE M_LN10
/* Runs never agree more closely than this, whatever a few observations suggest. */
#define LEAST_SPREAD 0.04

struct job_features job_features_of(const struct critical_path *path)
{
	double wall_s = fmax(path->wall_s, 1e-3);
	struct job_features features = {.log_cores = log(fmax(path->cores_busy, 1)),
					.log_wall = log(wall_s)};

	for (int component = 0; component < TIME_COMPONENTS; component++)
		features.shares[component] = path->seconds[component] / wall_s;
	return features;
}

static int compare_machines(const struct observed_error *a, const struct observed_error *b)
{
	return ORDER(a->source, b->source) ?: ORDER(a->target, b->target);
}

static int compare_observations(const void *a, const void *b)
{
	return compare_machines(a, b)
		       ?: ORDER(((const struct observed_error *)a)->error,
				((const struct observed_error *)b)->error);
}

void calibration_sort(observation_list *observations)
{
	array_sort(observations, compare_observations);
}

static size_t first_of(const observation_list *observations, const struct observed_error *wanted)
{
	size_t low = 0, high = observations->count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (compare_machines(&observations->items[middle], wanted) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static double weight_of(const struct observed_error *seen, const struct observed_error *wanted)
{
	const struct job_features *a = &seen->features, *b = &wanted->features;
	double shares = 0, cores = (a->log_cores - b->log_cores) / CORES_SCALE;
	double wall = (a->log_wall - b->log_wall) / WALL_SCALE;

	for (int component = 0; component < TIME_COMPONENTS; component++)
		shares += fabs(a->shares[component] - b->shares[component]) / SHARE_SCALE;
	return exp(-shares * shares - cores * cores - wall * wall) *
	       (wanted->job && !strcmp(seen->job, wanted->job) ? SAME_JOB_WEIGHT : 1);
}

/* Uses the weighted median, so that one disturbed run cannot shift the correction. */
void calibration_apply(const observation_list *observations, const struct baseline *baseline,
		       const char *job, const struct target *target, struct time_estimate *estimate)
{
	if (!observations->count)
		return;

	struct observed_error wanted = {baseline->source, target, job,
					job_features_of(baseline->path), 0};
	const struct observed_error *seen = observations->items + first_of(observations, &wanted);
	size_t count = 0, middle = 0;

	while (seen + count < observations->items + observations->count &&
	       !compare_machines(&seen[count], &wanted))
		count++;

	AUTO_FREE double *weights = alloc_zeroed(count + 1, sizeof(*weights));
	double total = 0, squares = 0;

	for (size_t i = 0; i < count; i++)
		total += weights[i] = weight_of(&seen[i], &wanted);
	if (!total)
		return;
	for (double below = weights[0]; below < total / 2 && middle + 1 < count;)
		below += weights[++middle];

	double trust = total / (total + MODEL_WEIGHT), correction = trust * seen[middle].error;

	for (size_t i = 0; i < count; i++)
		squares += weights[i] * pow(seen[i].error - correction, 2) / total;
	estimate->spread = sqrt(trust * fmax(squares, pow(LEAST_SPREAD, 2)) +
				(1 - trust) * pow(estimate->spread, 2));
	estimate->wall_s *= exp(correction);
	for (int part = 0; part < PART_COUNT; part++)
		estimate->seconds[part] *= exp(correction);
	estimate->observations = count;
}
