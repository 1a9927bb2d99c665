/*
 * Samples tell what runs; the scheduler tells exactly how long. So the samples of a thread and bin
 * share its running time, and a bin without any leaves its time to the thread's other samples.
 * Threads too brief for that are estimated together with others of the same program.
 */
#include <sys/param.h>

#include "analysis/study.h"
#include "base/clock.h"

#define BRIEF_SAMPLES 5
#define MOST_BLIND_SHARE 0.25
/* A sample stands for the bins this near to its own. */
#define SAMPLE_REACH_NS (100 * MILLISECOND_NS)

/* The brief threads of one program, in one bin. */
struct pool {
	struct pool_key {
		char program[60];
		int32_t bin;
	} key;
	double running_s, sampled_s;
};

static void weigh_bin(struct study *study, struct thread_study *thread, size_t first, size_t end)
{
	const struct profile_time *times = study->profile->times.items;
	const struct profile_process *process = process_of(study->profile, times[first].key.thread);
	double by_state[TIME_STATE_COUNT] = {0};

	for (size_t i = first; i < end; i++)
		if (part_of_time(study, &times[i].key) != PART_COUNT)
			by_state[times[i].key.state] += seconds(times[i].ns);
	thread->running_s += by_state[TIME_RUNNING];
	if (!process->runtime) {
		study->bins[times[first].key.bin].running_s += by_state[TIME_RUNNING];
		study->nodes[process->node].running_s[times[first].key.bin] +=
			by_state[TIME_RUNNING];
	}
	thread->runnable_s += by_state[TIME_RUNNABLE];
	thread->blocked_s += by_state[TIME_BLOCKED];
	if (study->without_samples || !by_state[TIME_SAMPLED])
		return;
	thread->sampled_running_s += by_state[TIME_RUNNING];
	for (size_t i = first; i < end; i++)
		if (times[i].key.state == TIME_SAMPLED)
			study->sample_s[i] = seconds(times[i].ns) * by_state[TIME_RUNNING] /
					     by_state[TIME_SAMPLED];
}

static void weigh_bins(struct study *study)
{
	const struct profile *profile = study->profile;
	const struct profile_time *times = profile->times.items;

	for (size_t first = 0, end = 0; first < profile->times.count; first = end) {
		struct thread_study *thread = &study->threads[times[first].key.thread];

		while (end < profile->times.count &&
		       times[end].key.thread == times[first].key.thread &&
		       times[end].key.bin == times[first].key.bin)
			end++;
		if (!thread->time_count)
			thread->first_time = first;
		thread->time_count += end - first;
		weigh_bin(study, thread, first, end);
	}
}

static struct pool *pool_of(struct map *pools, const struct profile *profile, int64_t thread,
			    int bin)
{
	const struct profile_process *process = process_of(profile, thread);
	struct pool_key key = {.bin = bin};

	snprintf(key.program, sizeof(key.program), "%d%s", !process->runtime, process->program);
	return map_obtain(pools, &key);
}

/* Its few samples tell about threads like it, and little about itself. */
static bool is_brief(const struct study *study, const struct thread_study *thread)
{
	int64_t samples = 0;

	for (size_t i = thread->first_time; i < thread->first_time + thread->time_count; i++)
		samples += study->sample_s[i]
				   ? MIN(study->profile->times.items[i].samples, BRIEF_SAMPLES)
				   : 0;
	return samples < BRIEF_SAMPLES;
}

static void fill_pools(struct study *study, struct map *pools)
{
	const struct profile *profile = study->profile;

	for (size_t i = 0; i < profile->times.count; i++) {
		const struct profile_time *time = &profile->times.items[i];
		const struct thread_study *thread = &study->threads[time->key.thread];

		if (!thread->is_brief) {
			study->sample_s[i] *= thread->running_s / thread->sampled_running_s;
		} else if (study->sample_s[i]) {
			study->sample_s[i] = seconds(time->ns);
			pool_of(pools, profile, time->key.thread, time->key.bin)->sampled_s +=
				seconds(time->ns);
		} else if (time->key.state == TIME_RUNNING) {
			pool_of(pools, profile, time->key.thread, time->key.bin)->running_s +=
				seconds(time->ns);
		}
	}
}

/* The time of bins without a sample is left to those of the whole run. */
static void add_to_whole_run(void *item, void *whole_runs)
{
	const struct pool *pool = item;
	struct pool_key key = pool->key;

	key.bin = 0;

	struct pool *whole = map_obtain(whole_runs, &key);

	whole->running_s += pool->running_s;
	whole->sampled_s += pool->sampled_s ? pool->running_s : 0;
}

static double growth(const struct pool *pool)
{
	return pool->sampled_s ? pool->running_s / pool->sampled_s : 0;
}

static void stretch(struct study *study)
{
	const struct profile *profile = study->profile;
	struct map pools = MAP_OF(struct pool, key), whole_runs = MAP_OF(struct pool, key);

	array_each (row, &profile->threads)
		study->threads[row->id].is_brief = is_brief(study, &study->threads[row->id]);
	fill_pools(study, &pools);
	map_each(&pools, add_to_whole_run, &whole_runs);
	for (size_t i = 0; i < profile->times.count; i++) {
		const struct time_key *key = &profile->times.items[i].key;

		if (study->sample_s[i] && study->threads[key->thread].is_brief)
			study->sample_s[i] *=
				growth(pool_of(&pools, profile, key->thread, key->bin)) *
				growth(pool_of(&whole_runs, profile, key->thread, 0));
	}
	array_each (row, &profile->threads)
		study->threads[row->id].is_estimated =
			!study->threads[row->id].is_brief ||
			pool_of(&whole_runs, profile, row->id, 0)->sampled_s > 0;
	map_clear(&pools);
	map_clear(&whole_runs);
}

/* Samples that were thinned evenly still stand for the run. Those before a long gap do not. */
static bool has_long_gap(const struct study *study)
{
	const struct profile *profile = study->profile;
	bool is_sampled[PROFILE_MAX_BINS] = {0};
	double running_s = 0, blind_s = 0;
	int reach = MIN(SAMPLE_REACH_NS / profile->bin_ns, PROFILE_MAX_BINS);

	if (!(profile_number(profile, "lost_samples") > MOST_BLIND_SHARE * study->samples))
		return false;
	array_each (time, &profile->times)
		for (int bin = MAX(time->key.bin - reach, 0);
		     bin <= time->key.bin + reach && bin < PROFILE_MAX_BINS; bin++)
			is_sampled[bin] |= time->key.state == TIME_SAMPLED;
	array_each (time, &profile->times) {
		if (time->key.state != TIME_RUNNING ||
		    process_of(profile, time->key.thread)->runtime)
			continue;
		running_s += seconds(time->ns);
		blind_s += is_sampled[time->key.bin] ? 0 : seconds(time->ns);
	}
	return blind_s > MOST_BLIND_SHARE * running_s;
}

void study_weights(struct study *study)
{
	const struct profile *profile = study->profile;

	study->threads = alloc_zeroed(profile->threads.count + 1, sizeof(*study->threads));
	study->sample_s = alloc_zeroed(profile->times.count, sizeof(*study->sample_s));
	array_each (time, &profile->times)
		if (time->key.state == TIME_SAMPLED)
			study->samples = MIN(study->samples + time->samples, INT64_MAX / 2);
	study->without_samples =
		profile_absence(profile, "probes") ?: profile_absence(profile, "samples");
	if (!study->without_samples && study->samples < FEWEST_SAMPLES)
		study->without_samples = profile_number(profile, "lost_samples") > 0
						 ? "nearly all samples were dropped"
						 : "the job used too little CPU time to be sampled";
	if (!study->without_samples && has_long_gap(study))
		study->without_samples =
			"the samples of over a quarter of the run were all dropped";
	weigh_bins(study);
	stretch(study);
}
