/*
 * Stratified, systematic sampling with a chance in proportion to time. A stratum is the samples
 * that divide one key of `times`. Within it they are ordered by call path, so that a path's sum is
 * off by at most one sample's time.
 */
#include "model/merge/thinning.h"

#include <math.h>

#include "model/reader.h"

#define MAX_THRESHOLD_ROUNDS 16

/* Of CPU samples or of waits. They are kept apart, or sleeping threads would take all the room. */
struct state_totals {
	double samples, ns, processes;
	double *process_ns; /* by id */
};

struct thinning {
	const struct profile *profile;
	struct state_totals states[2];
	double phase; /* from 0 to 1; a sample is kept each time that it passes 1 */
	stack_sample_list kept;
};

static int compare_strata(const struct profile_stack_sample *a,
			  const struct profile_stack_sample *b)
{
	return ORDER(a->thread, b->thread) ?: ORDER(a->state, b->state) ?: ORDER(a->call, b->call) ?: ORDER(a->stack, b->stack) ?: ORDER(a->work, b->work);
}

static int compare_samples(const void *first, const void *second)
{
	const struct profile_stack_sample *a = first, *b = second;

	return compare_strata(a, b) ?: ORDER(a->node, b->node) ?: ORDER(a->from_ns, b->from_ns) ?: ORDER(a->path, b->path) ?: ORDER(a->ns, b->ns);
}

static struct state_totals *totals_of(struct thinning *thinning,
				      const struct profile_stack_sample *sample)
{
	return &thinning->states[sample->state == TIME_BLOCKED];
}

static double *process_total_of(struct thinning *thinning,
				const struct profile_stack_sample *sample)
{
	int64_t process = thinning->profile->threads.items[sample->thread - 1].process;

	return &totals_of(thinning, sample)->process_ns[process];
}

/* Returns the number of strata. */
static size_t add_up(struct thinning *thinning, const stack_sample_list *sorted)
{
	size_t strata = 0;

	array_each (sample, sorted) {
		struct state_totals *totals = totals_of(thinning, sample);
		double *process_ns = process_total_of(thinning, sample);

		totals->samples++;
		totals->ns += sample->ns;
		totals->processes += !*process_ns;
		*process_ns += sample->ns;
		strata += sample == sorted->items || compare_strata(sample - 1, sample);
	}
	return strata;
}

/* Half of the room goes by time, and half equally to each process, so that no rank is starved. */
static double share_of_room(struct thinning *thinning, const struct profile_stack_sample *first,
			    size_t count)
{
	const struct state_totals *totals = totals_of(thinning, first);
	double ns = 0;

	for (size_t i = 0; i < count; i++)
		ns += first[i].ns;
	return totals->samples / (thinning->states[0].samples + thinning->states[1].samples) *
	       (ns / totals->ns + ns / *process_total_of(thinning, first) / totals->processes) / 2;
}

/* The time above which a sample is always kept, such that `room` samples are expected to stay. */
static double find_threshold(const struct profile_stack_sample *samples, size_t count, double room)
{
	double threshold_ns = INFINITY;

	for (int round = 0; round < MAX_THRESHOLD_ROUNDS; round++) {
		double small_ns = 0, left = room;

		for (size_t i = 0; i < count; i++) {
			if (samples[i].ns >= threshold_ns)
				left--;
			else
				small_ns += samples[i].ns;
		}
		if (left <= 0 || small_ns / left >= threshold_ns)
			break;
		threshold_ns = small_ns / left;
	}
	return threshold_ns;
}

static void thin_stratum(struct thinning *thinning, const struct profile_stack_sample *samples,
			 size_t count, double room)
{
	double threshold_ns = room >= count ? 0 : find_threshold(samples, count, room);

	for (const struct profile_stack_sample *sample = samples; sample < samples + count;
	     sample++) {
		if (sample->ns >= threshold_ns) {
			array_push(&thinning->kept, *sample);
		} else if ((thinning->phase += sample->ns / threshold_ns) >= 1) {
			thinning->phase--;
			array_push(&thinning->kept, *sample)->ns =
				llround(fmin(threshold_ns, MAX_TIME_NS));
		}
	}
}

stack_sample_list thinning_choose(const struct profile *profile, size_t limit, uint64_t random)
{
	stack_sample_list all = {0};

	array_each (sample, &profile->call_tree.samples)
		if (sample->ns)
			array_push(&all, *sample);
	if (all.count <= limit)
		return all;

	AUTO_FREE double *cpu_ns = alloc_zeroed(profile->processes.count + 1, sizeof(double));
	AUTO_FREE double *wait_ns = alloc_zeroed(profile->processes.count + 1, sizeof(double));
	struct thinning thinning = {.profile = profile,
				    .states = {{.process_ns = cpu_ns}, {.process_ns = wait_ns}},
				    .phase = ((random >> 32) + 0.5) / 0x1p32};

	array_sort(&all, compare_samples);

	size_t strata = add_up(&thinning, &all);

	for (size_t first = 0, end = 0; first < all.count; first = end) {
		while (end < all.count && !compare_strata(&all.items[first], &all.items[end]))
			end++;

		double share = share_of_room(&thinning, &all.items[first], end - first);

		thin_stratum(&thinning, &all.items[first], end - first,
			     strata <= limit ? 1 + floor((limit - strata) * share) : limit * share);
	}
	array_free(&all);
	return thinning.kept;
}
