#include "analysis/code/tally.h"
#include "analysis/findings/finding.h"
#include "analysis/findings/sampled_time.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"

#define LEAST_SAVING 0.15
/* In a process that keeps less of a core busy, the lock is often free, and I/O sets the pace. */
#define SATURATED 0.7
/* A thread that waits less of its running time for the lock is not among those that take turns. */
#define TURN_TAKING 0.1
/* Workers that start afresh would spend this much of the saving, or more, on their imports. */
#define COSTLY_IMPORTS 0.25

struct process_bins {
	double waiting_s[PROFILE_MAX_BINS]; /* for the GIL */
	double passing_s[PROFILE_MAX_BINS]; /* running, but only to pass it on */
	double running_s[PROFILE_MAX_BINS], queued_s[PROFILE_MAX_BINS];
};

/* One thread's sampled waits at locks, with one chain of libraries. */
struct chain_waits {
	double all_s, gil_s;
};

struct gil_waits {
	struct process_bins **processes; /* by id; NULL for one that never waited */
	double *thread_s;		 /* by id */
};

static bool is_lock_wait(uint8_t state, uint8_t call)
{
	return state == TIME_BLOCKED && call == CALL_LOCK;
}

/*
 * The budget leaves out the waits of threads that seldom run, as each of 50 does under one lock.
 * So this reads the exact times, and the samples only say which of them were for the GIL.
 */
static void add_waits(const struct diagnosis *job, int32_t thread, const struct chain_waits *chains,
		      struct gil_waits *waits)
{
	struct process_bins **bins = &waits->processes[process_of(job->profile, thread)->id];

	each_row_of (row, &job->attribution->threads[thread]) {
		const struct profile_time *time = &job->profile->times.items[row];
		const struct chain_waits *chain = &chains[time->key.stack];

		if (!is_lock_wait(time->key.state, time->key.call) || !(chain->gil_s > 0))
			continue;

		double waiting_s = seconds(time->ns) * chain->gil_s / chain->all_s;

		*bins = *bins ?: alloc_zeroed(1, sizeof(**bins));
		(*bins)->waiting_s[time->key.bin] += waiting_s;
		waits->thread_s[thread] += waiting_s;
	}
}

static void find_waits(const struct diagnosis *job, struct gil_waits *waits)
{
	const struct profile_stack_sample *samples = job->profile->call_tree.samples.items;
	size_t count = job->profile->call_tree.samples.count;
	AUTO_FREE struct chain_waits *chains =
		alloc_zeroed(job->profile->stack_count + 1, sizeof(*chains));

	for (size_t first = 0, end = 0; first < count; first = end) {
		for (; end < count && samples[end].thread == samples[first].thread; end++) {
			const struct profile_stack_sample *sample = &samples[end];

			if (!is_lock_wait(sample->state, sample->call) || !sample->node)
				continue;
			chains[sample->stack].all_s += seconds(sample->ns);
			if (sample_activity(job, sample) == ACTIVITY_GIL_WAIT)
				chains[sample->stack].gil_s += seconds(sample->ns);
		}
		if (is_in_budget(job->profile, job->processes, samples[first].thread))
			add_waits(job, samples[first].thread, chains, waits);
		for (size_t i = first; i < end; i++)
			chains[samples[i].stack] = (struct chain_waits){0};
	}
}

static void add_running(const struct diagnosis *job, struct gil_waits *waits)
{
	array_each (sample, &job->profile->call_tree.samples) {
		struct process_bins *bins =
			waits->processes[process_of(job->profile, sample->thread)->id];

		if (bins && sample->state == TIME_SAMPLED &&
		    sample_activity(job, sample) == ACTIVITY_GIL_WAIT)
			bins->passing_s[sample_bin(job, sample)] += seconds(sample->ns);
	}
	array_each (time, &job->profile->times) {
		struct process_bins *bins =
			waits->processes[process_of(job->profile, time->key.thread)->id];

		if (bins && time->key.state == TIME_RUNNING)
			bins->running_s[time->key.bin] += seconds(time->ns);
		if (bins && time->key.state == TIME_RUNNABLE)
			bins->queued_s[time->key.bin] += seconds(time->ns);
	}
}

/* In each bin, the waiting threads would have run too, as far as there were cores for them. */
static double saving_s(const struct diagnosis *job, const struct gil_waits *waits)
{
	double saved_s = 0, cores = usable_cores(job);

	for (int bin = 0; bin < job->profile->bins && cores > 1; bin++) {
		double width_s = bin_width_s(job->profile, bin), waiting_s = 0;
		double busy_s = job->attribution->running_s[bin];

		for (size_t id = 1; id <= job->profile->processes.count; id++) {
			const struct process_bins *bins = waits->processes[id];

			if (!bins)
				continue;

			double running_s = bins->running_s[bin];
			double held_s = fmin(running_s + bins->queued_s[bin], width_s);

			if (held_s < SATURATED * width_s)
				continue;

			double passing_s = fmin(bins->passing_s[bin], running_s);

			busy_s += fmax(held_s - running_s, 0) - passing_s;
			waiting_s += bins->waiting_s[bin] + passing_s;
		}
		if (waiting_s > 0)
			saved_s += width_s *
				   fmax(1 - busy_s / fmin(cores * width_s, busy_s + waiting_s), 0);
	}
	return saved_s;
}

/* A queue's feeder or a logger waits long for each of its brief turns, and has little to move. */
static double movable_s(const struct diagnosis *job, const struct gil_waits *waits)
{
	TALLY(busiest, job->profile->processes.count + 1);
	double sum_s = 0;

	array_each (thread, &job->profile->threads) {
		double running_s = job->attribution->threads[thread->id].running_s;
		double *most_s = &busiest.seconds[thread->process];

		if (!waits->processes[thread->process])
			continue;
		sum_s += fmin(running_s, *most_s);
		*most_s = fmax(running_s, *most_s);
	}
	return sum_s;
}

static bool takes_turns(const struct diagnosis *job, const struct gil_waits *waits, int32_t thread)
{
	return waits->thread_s[thread] > TURN_TAKING * job->attribution->threads[thread].running_s;
}

static bool runs_file(const struct code_paths *tree, const double *by_path_s, const char *file)
{
	for (size_t id = 1; id < tree->paths.count; id++)
		for (int32_t path = by_path_s[id] > 0 ? id : 0; path;
		     path = tree->paths.items[path].parent)
			if (text_has_any(path_function(tree, path)->file, NAME_LIST(file)))
				return true;
	return false;
}

/* The longest that a process with these waits took to import its modules. */
static double importing_s(const struct diagnosis *job, const struct gil_waits *waits)
{
	TALLY(processes, job->profile->processes.count + 1);

	array_each (sample, &job->profile->call_tree.samples) {
		int64_t id = process_of(job->profile, sample->thread)->id;

		if (waits->processes[id] && sample_is_running(job, sample) &&
		    sample_activity(job, sample) == ACTIVITY_STARTING)
			processes.seconds[id] += seconds(sample->ns);
	}
	return tally_take_largest(&processes).seconds;
}

static const char *remedy(const struct code_paths *tree, const double *by_path_s, bool should_fork)
{
	if (should_fork && runs_file(tree, by_path_s, "/joblib/"))
		return "use joblib's \"multiprocessing\" backend, since \"loky\" would repeat the "
		       "imports in each worker";
	if (runs_file(tree, by_path_s, "/joblib/"))
		return "use joblib's \"loky\" backend, not \"threading\" or prefer=\"threads\"";
	if (runs_file(tree, by_path_s, "/dask/"))
		return "give Dask scheduler=\"processes\", or workers with one thread each";
	if (runs_file(tree, by_path_s, "/concurrent/futures/thread.py"))
		return "replace ThreadPoolExecutor with ProcessPoolExecutor";
	if (runs_file(tree, by_path_s, "/multiprocessing/pool.py"))
		return "replace ThreadPool with multiprocessing.Pool";
	return "replace threading.Thread with multiprocessing.Process or a ProcessPoolExecutor";
}

static void describe(const struct diagnosis *job, const struct gil_waits *waits,
		     struct fingerprint_finding *out)
{
	const struct code_paths *tree = &job->code->tree;
	TALLY(paths, tree->paths.count);
	double waiting_s = 0, running_s = 0;

	array_each (sample, &job->profile->call_tree.samples)
		if (sample_is_running(job, sample) && takes_turns(job, waits, sample->thread))
			paths.seconds[sample_path(job, sample)] += seconds(sample->ns);
	array_each (thread, &job->profile->threads) {
		if (!takes_turns(job, waits, thread->id))
			continue;
		waiting_s += waits->thread_s[thread->id];
		running_s += job->attribution->threads[thread->id].running_s;
	}

	int32_t frame = busiest_users_line(tree, paths.seconds).frame;
	bool should_fork = importing_s(job, waits) > COSTLY_IMPORTS * out->cost_s;
	AUTO_FREE char *place = frame ? finding_frame(out, tree, frame) : NULL;

	out->summary = alloc_printf(
		"Python's threads took turns%s%s, because only one can hold the global interpreter "
		"lock (GIL). They ran for %s and waited for it for %s.",
		place ? " in " : "", place ?: "", SECONDS_TEXT(running_s), SECONDS_TEXT(waiting_s));
	out->advice =
		alloc_printf("Do that work in processes, up to %.0f: %s.", ceil(usable_cores(job)),
			     remedy(tree, paths.seconds, should_fork));
}

static bool gil_detect(const struct diagnosis *job, struct fingerprint_finding *out)
{
	const struct profile *profile = job->profile;
	AUTO_FREE struct process_bins **processes =
		alloc_zeroed(profile->processes.count + 1, sizeof(struct process_bins *));
	AUTO_FREE double *thread_s = alloc_zeroed(profile->threads.count + 1, sizeof(*thread_s));
	struct gil_waits waits = {processes, thread_s};

	find_waits(job, &waits);
	add_running(job, &waits);
	out->cost_s = fmin(saving_s(job, &waits), movable_s(job, &waits));

	bool is_raised = out->cost_s >= LEAST_SAVING * fingerprint_application_s(job->fingerprint);

	if (is_raised)
		describe(job, &waits, out);
	for (size_t id = 1; id <= profile->processes.count; id++)
		free(processes[id]);
	return is_raised;
}

const struct finding_rule gil_rule = {
	.id = "gil",
	.detect = gil_detect,
	.explains = NAME_LIST("thread-waits", "serial-phase", "idle-cores"),
};
