#include "analysis/waits/go_mutex.h"

#include <sys/param.h>

#include "analysis/code/tally.h"
#include "analysis/waits/wait_marks.h"
#include "base/clock.h"
#include "base/text.h"

#define FEWEST_AT_MUTEX 5
/* Of the CPU time. A goroutine spends only microseconds in the slow path before it parks. */
#define LEAST_SLOW_PATH 0.005
#define LEAST_SPINNING 0.2
/* For each second. Work that is forked and joined in steps wakes threads far less often. */
#define FEWEST_WAKES 700
/* Goroutines also park at channels and conditions, so the mutex must outweigh those. */
#define MOST_AT_QUEUES 0.5
/* The busy cores of a process whose goroutines take turns, with its scheduler's spinning. */
#define SERIAL_FROM 0.5
#define SERIAL_TO 1.4

#define LOCK_PACKAGES                                                                              \
	NAME_LIST("sync.", "internal/sync.", "runtime.", "math/rand.", "log.", "log/slog.")

/* Of one process. The first three are sampled. */
struct go_bin {
	double cpu_s, at_mutex_s, at_queue_s, running_s;
	int mutex_samples;
};

static bool is_at_mutex(struct wait_marks *marks, const struct profile_stack_sample *sample)
{
	return sample->state == TIME_SAMPLED &&
	       (wait_marks_of(marks, marks->tree->path_of_node[sample->node]) &
		(MARK_GO_MUTEX | MARK_GO_QUEUE)) == MARK_GO_MUTEX;
}

static int find_process(const struct profile *profile, struct wait_marks *marks)
{
	TALLY(processes, profile->processes.count + 1);

	array_each (sample, &profile->call_tree.samples)
		if (is_at_mutex(marks, sample))
			processes.seconds[process_of(profile, sample->thread)->id] +=
				seconds(sample->ns);
	return tally_take_largest(&processes).id;
}

static void sum_bins(const struct profile *profile, struct wait_marks *marks, int process,
		     struct go_bin *bins)
{
	array_each (sample, &profile->call_tree.samples) {
		if (sample->state != TIME_SAMPLED ||
		    process_of(profile, sample->thread)->id != process)
			continue;

		struct go_bin *bin =
			&bins[MAX(MIN(sample->from_ns / profile->bin_ns, profile->bins - 1), 0)];

		bin->cpu_s += seconds(sample->ns);
		if (is_at_mutex(marks, sample)) {
			bin->at_mutex_s += seconds(sample->ns);
			bin->mutex_samples++;
		} else if (wait_marks_of(marks, marks->tree->path_of_node[sample->node]) &
			   MARK_GO_QUEUE) {
			bin->at_queue_s += seconds(sample->ns);
		}
	}
	array_each (time, &profile->times)
		if (time->key.state == TIME_RUNNING &&
		    process_of(profile, time->key.thread)->id == process)
			bins[time->key.bin].running_s += seconds(time->ns);
}

static double count_wakes(const struct profile *profile, int process)
{
	double count = 0;

	array_each (waker, &profile->wakers)
		if (waker->key.wake == WAKE_BY_LOCK &&
		    process_of(profile, waker->key.thread)->id == process)
			count += waker->count;
	return count;
}

static bool is_serial(const struct profile *profile, const struct go_bin *bins, int bin)
{
	double cores = bins[bin].running_s / bin_width_s(profile, bin);

	return cores >= SERIAL_FROM && cores <= SERIAL_TO;
}

static struct go_contention find_turns(const struct profile *profile, const struct go_bin *bins,
				       const struct job_budget *budget, double cores, double wakes)
{
	struct go_contention found = {.is_serial = true};
	struct go_bin sum = {0};
	double length_s = 0, most_lost_s = 0;
	int first = profile->bins, last = 0;

	for (int bin = 0; bin < profile->bins; bin++)
		if (bins[bin].mutex_samples && is_serial(profile, bins, bin)) {
			first = MIN(first, bin);
			last = bin;
		}
	for (int bin = first; bin <= last && bin < profile->bins; bin++) {
		if (!is_serial(profile, bins, bin))
			continue;

		double width_s = bin_width_s(profile, bin);
		double room_s = fmax(width_s - budget->bins[bin].running_s / cores, 0);

		/* Contention takes at least two goroutines. */
		found.lock.lost_s += fmin(width_s - bins[bin].running_s / 2, room_s);
		most_lost_s += room_s;
		length_s += width_s;
		sum.cpu_s += bins[bin].cpu_s;
		sum.at_mutex_s += bins[bin].at_mutex_s;
		sum.at_queue_s += bins[bin].at_queue_s;
		sum.running_s += bins[bin].running_s;
		sum.mutex_samples += bins[bin].mutex_samples;
	}
	if (sum.mutex_samples < FEWEST_AT_MUTEX || sum.at_mutex_s < LEAST_SLOW_PATH * sum.cpu_s ||
	    sum.at_queue_s > MOST_AT_QUEUES * sum.at_mutex_s || wakes < FEWEST_WAKES * length_s)
		return (struct go_contention){0};
	found.busy_cores = sum.running_s / length_s;
	found.is_priced = most_lost_s <= 2 * found.lock.lost_s;
	return found;
}

static struct go_contention find_spinning(const struct profile *profile, const struct go_bin *bins,
					  const struct job_budget *budget)
{
	struct go_contention found = {0};
	double cpu_s = 0, at_mutex_s = 0;
	int samples = 0;

	for (int bin = 0; bin < profile->bins; bin++) {
		double width_s = bin_width_s(profile, bin);

		if (!bins[bin].mutex_samples)
			continue;
		found.lock.lost_s += width_s * bins[bin].at_mutex_s / bins[bin].cpu_s *
				     bins[bin].running_s /
				     fmax(budget->bins[bin].running_s, width_s);
		cpu_s += bins[bin].cpu_s;
		at_mutex_s += bins[bin].at_mutex_s;
		samples += bins[bin].mutex_samples;
	}
	if (samples < FEWEST_AT_MUTEX || at_mutex_s < LEAST_SPINNING * cpu_s)
		return (struct go_contention){0};
	found.lock.waiting_share = at_mutex_s / cpu_s;
	return found;
}

static void find_callers(const struct profile *profile, struct wait_marks *marks, int process,
			 struct go_contention *out)
{
	const struct code_paths *tree = marks->tree;
	TALLY(callers, tree->paths.count);
	double all_s = 0, in_rand_s = 0;

	array_each (sample, &profile->call_tree.samples) {
		if (!is_at_mutex(marks, sample) ||
		    process_of(profile, sample->thread)->id != process)
			continue;

		int32_t path = tree->path_of_node[sample->node];
		const char *callee = "";

		while (path &&
		       (wait_marks_of(marks, path) & MARK_GO_MUTEX ||
			text_starts_with_any(path_function(tree, path)->name, LOCK_PACKAGES))) {
			callee = path_function(tree, path)->name;
			path = tree->paths.items[path].parent;
		}
		callers.seconds[path] += seconds(sample->ns);
		all_s += seconds(sample->ns);
		in_rand_s += text_starts_with(callee, "math/rand.") ? seconds(sample->ns) : 0;
	}
	callers.seconds[0] = 0;
	contention_rank_frames(tree, &callers, out->lock.callers, LISTED_LOCK_CALLERS);
	out->is_in_rand = in_rand_s > all_s / 2;
}

struct go_contention go_contention_find(const struct code_profile *code,
					const struct job_budget *budget, double cores)
{
	const struct profile *profile = code->profile;
	AUTO_WAIT_MARKS struct wait_marks marks = wait_marks_new(&code->tree);
	struct go_bin bins[PROFILE_MAX_BINS] = {0};
	int process = find_process(profile, &marks);

	if (process == NOTHING_LEFT || !(cores > 1))
		return (struct go_contention){0};
	sum_bins(profile, &marks, process, bins);

	struct go_contention turns =
		find_turns(profile, bins, budget, cores, count_wakes(profile, process));
	struct go_contention spinning = find_spinning(profile, bins, budget);
	struct go_contention found = turns.lock.lost_s > spinning.lock.lost_s ? turns : spinning;

	find_callers(profile, &marks, process, &found);
	return found;
}
