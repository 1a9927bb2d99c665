/*
 * The samples of one thread in one bin share its running time there. The time of a bin without
 * samples goes to the thread's other samples. Threads that are too brief for this are pooled with
 * the other brief threads of their program.
 */
#include "analysis/time/attribution.h"

#include <stdio.h>
#include <sys/param.h>

#include "analysis/facts/queries.h"
#include "base/clock.h"
#include "base/map.h"

#define BRIEF_SAMPLES 5
#define MOST_UNSAMPLED_SHARE 0.25
/* A sample represents the bins within this time of its own. */
#define SAMPLE_RADIUS_NS (100 * MILLISECOND_NS)

/* The brief threads of one program, in one bin. */
struct thread_pool {
	struct thread_pool_key {
		char program[60];
		int32_t bin;
	} key;
	double running_s, sampled_s;
};

static void attribute_bin(struct attribution *attribution, struct thread_time *thread, size_t first,
			  size_t end)
{
	const struct profile_time *times = attribution->profile->times.items;
	const struct profile_process *process =
		process_of(attribution->profile, times[first].key.thread);
	double by_state[TIME_STATE_COUNT] = {0};

	for (size_t i = first; i < end; i++)
		if (part_of_time(attribution->stacks, &times[i].key) != PART_COUNT)
			by_state[times[i].key.state] += seconds(times[i].ns);
	thread->running_s += by_state[TIME_RUNNING];
	if (!process->runtime) {
		attribution->running_s[times[first].key.bin] += by_state[TIME_RUNNING];
		attribution->node_running_s[process->node][times[first].key.bin] +=
			by_state[TIME_RUNNING];
	}
	thread->runnable_s += by_state[TIME_RUNNABLE];
	thread->blocked_s += by_state[TIME_BLOCKED];
	if (attribution->absence || !by_state[TIME_SAMPLED])
		return;
	thread->sampled_running_s += by_state[TIME_RUNNING];
	for (size_t i = first; i < end; i++)
		if (times[i].key.state == TIME_SAMPLED)
			attribution->sample_s[i] = seconds(times[i].ns) * by_state[TIME_RUNNING] /
						   by_state[TIME_SAMPLED];
}

static void attribute_bins(struct attribution *attribution)
{
	const struct profile *profile = attribution->profile;
	const struct profile_time *times = profile->times.items;

	for (size_t first = 0, end = 0; first < profile->times.count; first = end) {
		struct thread_time *thread = &attribution->threads[times[first].key.thread];

		while (end < profile->times.count &&
		       times[end].key.thread == times[first].key.thread &&
		       times[end].key.bin == times[first].key.bin)
			end++;
		if (!thread->end_row)
			thread->first_row = first;
		thread->end_row = end;
		attribute_bin(attribution, thread, first, end);
	}
}

static struct thread_pool *pool_of(struct map *pools, const struct profile *profile, int64_t thread,
				   int bin)
{
	const struct profile_process *process = process_of(profile, thread);
	struct thread_pool_key key = {.bin = bin};

	snprintf(key.program, sizeof(key.program), "%d%s", !process->runtime, process->program);
	return map_obtain(pools, &key);
}

/* A few samples say little about one thread, but help to describe threads like it. */
static bool is_brief(const struct attribution *attribution, const struct thread_time *thread)
{
	int64_t samples = 0;

	each_row_of (i, thread)
		samples +=
			attribution->sample_s[i]
				? MIN(attribution->profile->times.items[i].samples, BRIEF_SAMPLES)
				: 0;
	return samples < BRIEF_SAMPLES;
}

static void fill_pools(struct attribution *attribution, struct map *pools)
{
	const struct profile *profile = attribution->profile;

	for (size_t i = 0; i < profile->times.count; i++) {
		const struct profile_time *time = &profile->times.items[i];
		const struct thread_time *thread = &attribution->threads[time->key.thread];

		if (!thread->is_brief) {
			attribution->sample_s[i] *= thread->running_s / thread->sampled_running_s;
		} else if (attribution->sample_s[i]) {
			attribution->sample_s[i] = seconds(time->ns);
			pool_of(pools, profile, time->key.thread, time->key.bin)->sampled_s +=
				seconds(time->ns);
		} else if (time->key.state == TIME_RUNNING) {
			pool_of(pools, profile, time->key.thread, time->key.bin)->running_s +=
				seconds(time->ns);
		}
	}
}

/* A pool's time in bins without a sample goes to its samples from the whole run. */
static void add_to_whole_run(void *item, void *whole_runs)
{
	const struct thread_pool *pool = item;
	struct thread_pool_key key = pool->key;

	key.bin = 0;

	struct thread_pool *whole = map_obtain(whole_runs, &key);

	whole->running_s += pool->running_s;
	whole->sampled_s += pool->sampled_s ? pool->running_s : 0;
}

static double scale_of(const struct thread_pool *pool)
{
	return pool->sampled_s ? pool->running_s / pool->sampled_s : 0;
}

static void attribute_unsampled_time(struct attribution *attribution)
{
	const struct profile *profile = attribution->profile;
	struct map pools = MAP_OF(struct thread_pool, key),
		   whole_runs = MAP_OF(struct thread_pool, key);

	array_each (row, &profile->threads)
		attribution->threads[row->id].is_brief =
			is_brief(attribution, &attribution->threads[row->id]);
	fill_pools(attribution, &pools);
	map_each(&pools, add_to_whole_run, &whole_runs);
	for (size_t i = 0; i < profile->times.count; i++) {
		const struct time_key *key = &profile->times.items[i].key;

		if (attribution->sample_s[i] && attribution->threads[key->thread].is_brief)
			attribution->sample_s[i] *=
				scale_of(pool_of(&pools, profile, key->thread, key->bin)) *
				scale_of(pool_of(&whole_runs, profile, key->thread, 0));
	}
	array_each (row, &profile->threads)
		attribution->threads[row->id].is_attributed =
			!attribution->threads[row->id].is_brief ||
			pool_of(&whole_runs, profile, row->id, 0)->sampled_s > 0;
	map_clear(&pools);
	map_clear(&whole_runs);
}

/* Samples that were dropped evenly still represent the run. Those before a long gap do not. */
static bool has_long_gap(const struct attribution *attribution)
{
	const struct profile *profile = attribution->profile;
	bool is_sampled[PROFILE_MAX_BINS] = {0};
	double running_s = 0, unsampled_s = 0;
	int radius = MIN(SAMPLE_RADIUS_NS / profile->bin_ns, PROFILE_MAX_BINS);

	if (!(profile_number(profile, "lost_samples") >
	      MOST_UNSAMPLED_SHARE * attribution->sample_count))
		return false;
	array_each (time, &profile->times)
		for (int bin = MAX(time->key.bin - radius, 0);
		     bin <= time->key.bin + radius && bin < PROFILE_MAX_BINS; bin++)
			is_sampled[bin] |= time->key.state == TIME_SAMPLED;
	array_each (time, &profile->times) {
		if (time->key.state != TIME_RUNNING ||
		    process_of(profile, time->key.thread)->runtime)
			continue;
		running_s += seconds(time->ns);
		unsampled_s += is_sampled[time->key.bin] ? 0 : seconds(time->ns);
	}
	return unsampled_s > MOST_UNSAMPLED_SHARE * running_s;
}

static const char *why_samples_are_unusable(const struct attribution *attribution)
{
	const struct profile *profile = attribution->profile;
	const char *absence =
		profile_absence(profile, "probes") ?: profile_absence(profile, "samples");

	if (absence)
		return absence;
	if (attribution->sample_count < FEWEST_SAMPLES)
		return profile_number(profile, "lost_samples") > 0
			       ? "nearly all samples were dropped"
			       : "the job used too little CPU time to be sampled";
	return has_long_gap(attribution)
		       ? "all samples were dropped during over a quarter of the run"
		       : NULL;
}

struct attribution attribute_cpu_time(const struct profile *profile,
				      const struct stack_classes *stacks)
{
	struct attribution attribution = {
		.profile = profile,
		.stacks = stacks,
		.sample_s = alloc_zeroed(profile->times.count, sizeof(double)),
		.threads = alloc_zeroed(profile->threads.count + 1, sizeof(struct thread_time)),
		.node_running_s =
			alloc_zeroed(profile->last_node + 1, sizeof(*attribution.node_running_s)),
	};

	array_each (time, &profile->times)
		if (time->key.state == TIME_SAMPLED)
			attribution.sample_count =
				MIN(attribution.sample_count + time->samples, INT64_MAX / 2);
	attribution.absence = why_samples_are_unusable(&attribution);
	attribute_bins(&attribution);
	attribute_unsampled_time(&attribution);
	return attribution;
}

void attribution_free(struct attribution *attribution)
{
	free(attribution->sample_s);
	free(attribution->threads);
	free(attribution->node_running_s);
}

struct row_time attributed_time(const struct attribution *attribution, size_t row)
{
	const struct profile_time *stored = &attribution->profile->times.items[row];
	enum time_state state = stored->key.state;
	enum part part = part_of_time(attribution->stacks, &stored->key);

	if (part == PART_COUNT ||
	    (state == TIME_RUNNING && attribution->threads[stored->key.thread].is_attributed))
		return (struct row_time){PART_UNKNOWN, 0, false};
	return (struct row_time){
		.part = part,
		.seconds = state == TIME_SAMPLED ? attribution->sample_s[row] : seconds(stored->ns),
		.is_wait = state == TIME_RUNNABLE || (state == TIME_BLOCKED && part != PART_IO),
	};
}
