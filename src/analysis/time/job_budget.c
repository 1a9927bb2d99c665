#include "analysis/time/job_budget.h"

#include "base/clock.h"

#define OWN_CODE_PARTS (PART_BIT(PART_COMPUTE) | PART_BIT(PART_MEMORY))
#define ALL_PARTS (PART_BIT(PART_UNKNOWN) - 1)

/* What is noted of a bin only while the budget is summed. */
struct bin_progress {
	struct budget sampled; /* the part of its budget that comes from samples */
	double attributed_s;   /* its running time that samples, of any bin, represent */
	double covered_s;      /* its thread time that is in the budget so far */
};

static void add_ambiguity(struct job_budget *job, unsigned parts, const char *reason)
{
	if (!reason)
		return;
	job->ambiguous |= parts;
	job->ambiguity = job->ambiguity ?: reason;
}

static void find_ambiguities(struct job_budget *job, const struct profile *profile,
			     const struct process_class *processes)
{
	add_ambiguity(job, ALL_PARTS & ~PART_BIT(PART_CPU_WAIT),
		      profile_absence(profile, "probes") ?: profile_absence(profile, "samples"));
	add_ambiguity(job, PART_BIT(PART_CPU_WAIT), profile_absence(profile, "queueing"));
	if (!last_level_cache(profile).bytes)
		add_ambiguity(job, OWN_CODE_PARTS, "this machine's cache sizes are not known");
	for (size_t id = 1; id <= profile->processes.count; id++)
		if (processes[id].rank != NO_RANK && processes[id].hides_mpi &&
		    !processes[id].has_mpi)
			add_ambiguity(job,
				      OWN_CODE_PARTS | PART_BIT(PART_COMMUNICATION) |
					      PART_BIT(PART_SYNCHRONIZATION),
				      "the program is stripped and has MPI linked in, so MPI time "
				      "cannot be told from compute time; run it unstripped");
}

struct budget budget_of_row(const struct memory_bound *memory, const struct time_key *key,
			    enum part part, double time_s)
{
	struct budget budget = {0};
	struct memory_shares shares = {0};

	if (part == PART_COMPUTE)
		shares = memory_bound_shares(memory, process_of(memory->profile, key->thread)->id,
					     key->bin);
	budget.seconds[PART_MEMORY] = time_s * shares.beyond_cache;
	budget.seconds[PART_UNKNOWN] = time_s * shares.unknown;
	budget.seconds[part] += time_s * fmax(1 - shares.beyond_cache - shares.unknown, 0);
	return budget;
}

/* Returns what it added. */
static struct budget count_row(struct job_budget *job, const struct memory_bound *memory,
			       size_t row, enum part part, double time_s)
{
	const struct time_key *key = &memory->profile->times.items[row].key;
	struct budget added = budget_of_row(memory, key, part, time_s);

	job->counted_s[row] = time_s;
	budget_add(&job->threads[key->thread], &added, 1);
	budget_add(&job->bins[key->bin].budget, &added, 1);
	return added;
}

/* Time on a CPU or in a file call always counts, and so does a worker's waiting. */
static void add_thread(struct job_budget *job, struct bin_progress *bins,
		       const struct attribution *attribution, const struct workers *workers,
		       const struct memory_bound *memory, int64_t id)
{
	const struct thread_time *thread = &attribution->threads[id];

	each_row_of (row, thread) {
		const struct profile_time *stored = &attribution->profile->times.items[row];
		struct bin_progress *bin = &bins[stored->key.bin];

		if (workers->is_excluded[row])
			continue;

		struct row_time time = attributed_time(attribution, row);
		struct budget added = count_row(job, memory, row, time.part, time.seconds);

		if (stored->key.state == TIME_RUNNING && thread->is_attributed)
			bin->attributed_s += seconds(stored->ns);
		if (stored->key.state == TIME_SAMPLED)
			budget_add(&bin->sampled, &added, 1);
		else if (part_of_time(attribution->stacks, &stored->key) != PART_COUNT)
			bin->covered_s += seconds(stored->ns);
		if (stored->key.state != TIME_BLOCKED && time.part != PART_SYNCHRONIZATION &&
		    time.part != PART_COMMUNICATION && time.part != PART_CPU_WAIT)
			job->bins[stored->key.bin].working_s += time.seconds;
	}
}

/* Fills the bins that have less than one thread's time with this thread's excluded waits. */
static void add_substitute(struct job_budget *job, struct bin_progress *bins,
			   const struct attribution *attribution, const struct workers *workers,
			   const struct memory_bound *memory, int64_t id)
{
	each_row_of (row, &attribution->threads[id]) {
		int bin = attribution->profile->times.items[row].key.bin;
		struct row_time time = attributed_time(attribution, row);
		double taken_s = fmin(time.seconds,
				      bin_width_s(attribution->profile, bin) - bins[bin].covered_s);

		if (!workers->is_excluded[row] || taken_s <= 0)
			continue;
		count_row(job, memory, row, time.part, taken_s);
		bins[bin].covered_s += taken_s;
	}
}

/*
 * Samples also represent the running time of bins that have none. This moves that time back to
 * those bins, which would otherwise seem to hold nothing but waiting.
 */
static void spread_sampled_time(struct job_budget *job, const struct bin_progress *bins, int count)
{
	struct budget all = {0};
	double attributed_s = 0;

	for (int bin = 0; bin < count; bin++) {
		budget_add(&all, &bins[bin].sampled, 1);
		attributed_s += bins[bin].attributed_s;
	}
	for (int bin = 0; bin < count && budget_total(&all) > 0; bin++) {
		const struct budget *sampled = &bins[bin].sampled;
		const struct budget *mix = budget_total(sampled) > 0 ? sampled : &all;
		struct budget *budget = &job->bins[bin].budget;
		double due_s =
			budget_total(&all) * bins[bin].attributed_s / fmax(attributed_s, 1e-9);

		budget_add(budget, mix, due_s / budget_total(mix));
		budget_add(budget, sampled, -1);
		for (int part = 0; part < PART_COUNT; part++)
			budget->seconds[part] = fmax(budget->seconds[part], 0);
	}
}

struct job_budget job_budget_sum(const struct attribution *attribution,
				 const struct process_class *processes,
				 const struct workers *workers, const struct memory_bound *memory)
{
	const struct profile *profile = attribution->profile;
	AUTO_FREE struct bin_progress *bins = alloc_zeroed(PROFILE_MAX_BINS, sizeof(*bins));
	struct job_budget job = {
		.threads = alloc_zeroed(profile->threads.count + 1, sizeof(*job.threads)),
		.bins = alloc_zeroed(PROFILE_MAX_BINS, sizeof(*job.bins)),
		.counted_s = alloc_zeroed(profile->times.count, sizeof(*job.counted_s)),
		.holds_up_worker = workers->holds_up_worker,
	};

	find_ambiguities(&job, profile, processes);
	array_each (thread, &profile->threads)
		if (is_in_budget(profile, processes, thread->id))
			add_thread(&job, bins, attribution, workers, memory, thread->id);
	array_each (id, &workers->substitutes)
		add_substitute(&job, bins, attribution, workers, memory, *id);
	for (int bin = 0; bin < profile->bins; bin++) {
		struct bin_budget *sums = &job.bins[bin];

		sums->running_s = attribution->running_s[bin];
		/* Samples can bring in time from other bins, so the running time is the cap. */
		sums->working_s = fmin(sums->working_s, sums->running_s);
		budget_add(&job.total, &sums->budget, 1);
	}
	spread_sampled_time(&job, bins, profile->bins);
	return job;
}

void job_budget_free(struct job_budget *budget)
{
	free(budget->threads);
	free(budget->bins);
	free(budget->counted_s);
}

const char *job_budget_absence(const struct job_budget *budget)
{
	return budget->ambiguity
		       ?: budget_total(&budget->total) > 0 ? NULL
							   : "whorl saw no application process";
}
