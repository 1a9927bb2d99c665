#include "analysis/sections/run_queue.h"

#include "analysis/facts/queries.h"
#include "base/clock.h"

/* A thread competes for the CPUs in a bin if it is runnable for this share of its life there. */
#define COMPETING_SHARE 0.1
/* Threads that follow one another overlap a little. */
#define SPARE_THREADS 0.25

struct competition {
	double thread_s, queued_s;
};

static double life_in_bin_s(const struct profile *profile, const struct profile_thread *row,
			    int bin)
{
	double end_s = row->end_ns == STILL_RUNNING ? INFINITY : seconds(row->end_ns);

	return fmax(fmin(end_s, bin_start_s(profile, bin + 1)) -
			    fmax(seconds(row->start_ns), bin_start_s(profile, bin)),
		    0);
}

static void add_competitor(const struct attribution *attribution, const struct profile_thread *row,
			   bool is_pinned, struct competition *bins)
{
	const struct thread_time *thread = &attribution->threads[row->id];
	const struct profile_time *times = attribution->profile->times.items;
	size_t end = thread->end_row;

	for (size_t i = thread->first_row; i < end;) {
		int bin = times[i].key.bin;
		double by_state[TIME_STATE_COUNT] = {0};
		double life_s = life_in_bin_s(attribution->profile, row, bin);

		for (; i < end && times[i].key.bin == bin; i++)
			by_state[times[i].key.state] += seconds(times[i].ns);
		if (by_state[TIME_RUNNING] + by_state[TIME_RUNNABLE] < COMPETING_SHARE * life_s)
			continue;
		bins[bin].thread_s += life_s;
		bins[bin].queued_s += is_pinned ? 0 : by_state[TIME_RUNNABLE];
	}
}

/* The run-queue wait of threads that could each have had one of the job's CPUs. */
static double avoidable_wait_s(const struct attribution *attribution)
{
	const struct profile *profile = attribution->profile;
	double cpus = profile_number(profile, "allocated_cpus"), total_s = 0;
	struct competition bins[PROFILE_MAX_BINS] = {0};

	array_each (row, &profile->threads)
		if (!process_of(profile, row->id)->runtime)
			add_competitor(attribution, row,
				       row->allowed_cpus * (profile->last_node + 1.0) < cpus, bins);
	for (int bin = 0; bin < profile->bins; bin++)
		if (bins[bin].thread_s <= (cpus + SPARE_THREADS) * bin_width_s(profile, bin))
			total_s += bins[bin].queued_s;
	return total_s;
}

/*
 * The probes record who had the CPU during each wait. But another program on one CPU also pushes
 * the job's threads together onto the other CPUs. Their waiting for each other there is charged
 * to that program.
 */
void describe_run_queue(const struct attribution *attribution, double waiting_s,
			struct fingerprint *out)
{
	const struct profile *profile = attribution->profile;
	double own_s = fmin(seconds(counter_total(profile, COUNTER_SELF_QUEUED_NS)), waiting_s);
	double recorder_s = fmin(seconds(counter_total(profile, COUNTER_RECORDER_QUEUED_NS)),
				 waiting_s - own_s);
	double busy_s = fmax(profile_reading(profile, "neighbours", "", "busy_s"), 0);
	double recorder_busy_s = profile_reading(profile, "neighbours", "", "recorder_s");
	double displaced_s = fmin(avoidable_wait_s(attribution), busy_s) - (waiting_s - own_s);

	if (displaced_s > 0) {
		own_s -= displaced_s;
		recorder_s += fmin(displaced_s * recorder_busy_s / busy_s, displaced_s);
	}
	out->cpu.self_queued_s = fmax(own_s, 0);
	out->cpu.recorder_queued_s = recorder_s > 0 || recorder_busy_s >= 0 ? recorder_s : NAN;
	fingerprint_explain(out, cpu.recorder_queued_s,
			    "the profile does not separate whorl from other programs");
}
