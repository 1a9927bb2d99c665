#include "plan/advice.h"

#include "base/array.h"
#include "base/units.h"
#include "model/job_names.h"
#include "plan/margin.h"

/* A task that keeps 1.2 CPUs busy gets one CPU and a longer time limit. */
#define CPU_SLACK 0.2
/* For the scheduler's own processes, a runtime's start, and staging. */
#define LEAST_MEMORY_BYTES (100 * MIB)
#define NOTABLE_HEAP_FACTOR 1.5
#define EXTRA_TIME_S 60
/* MPI ranks spin while they wait, so they keep at least this share of their CPUs busy. */
#define SPINNING_SHARE 0.8
/* The margin over an unfinished run, if other runs finished and no request is known. */
#define UNSURE_FACTOR 2

static const struct margin_rule memory_rule = {.prior_spread = 0.08, .least_factor = 1.1};
static const struct margin_rule time_rule = {.prior_spread = 0.15, .least_factor = 1.15};

struct job_runs {
	const struct demand *runs;
	size_t count;
	double tasks;
	struct limit limits[RESOURCE_COUNT];
	bool is_withheld[RESOURCE_COUNT], is_capped_at_request, may_be_several;
};

#define each_run(run, job)                                                                         \
	for (const struct demand *(run) = (job)->runs; (run) < (job)->runs + (job)->count; (run)++)

static double greatest_request(const struct job_runs *job, enum resource resource)
{
	double most = NAN;

	each_run (run, job)
		most = fmax(most, run->of[resource].requested);
	return most;
}

/* The median, because retries request more than usual. */
static double median_request(const struct job_runs *job, enum resource resource)
{
	ARRAY(double) all = {0};

	each_run (run, job)
		if (!isnan(run->of[resource].requested))
			array_push(&all, {run->of[resource].requested});
	array_sort(&all, compare_doubles);

	double median = all.count ? all.items[(all.count - 1) / 2] : NAN;

	array_free(&all);
	return median;
}

static bool lacks_task_count(const struct job_runs *job)
{
	return job->runs->lacks_task_count && job->limits[RESOURCE_CPUS].value > 1;
}

/* If the script passed its tasks to mpirun, advising one task would leave it one rank. */
static bool may_have_ranks(const struct job_runs *job)
{
	double cpus = job->limits[RESOURCE_CPUS].value;

	return job->runs->may_start_ranks && cpus > 1 &&
	       cpus >= SPINNING_SHARE * median_request(job, RESOURCE_CPUS);
}

/* Too few CPUs slow a job but do not kill it, so CPUs get no margin. */
static struct limit cpu_limit(const struct job_runs *job)
{
	struct limit limit = {.seen = NAN, .is_lower_bound = true};

	each_run (run, job) {
		const struct need *need = &run->of[RESOURCE_CPUS];

		limit.seen = fmax(limit.seen, need->seen);
		limit.is_lower_bound &= isnan(need->seen) || need->certainty != NEED_MEASURED;
	}
	if (isnan(limit.seen))
		return (struct limit){NAN, NAN, false};

	double each = fmax(ceil(limit.seen / job->tasks - CPU_SLACK), 1);

	if (limit.is_lower_bound)
		each = fmax(each, ceil(greatest_request(job, RESOURCE_CPUS) / job->tasks));
	limit.value = fmax(each * job->tasks, job->runs->nodes);
	return limit;
}

/* Rounds up to two significant digits, but not past the earlier request or twice that. */
static double rounded(const struct job_runs *job, enum resource resource, double value, double unit)
{
	double units = ceil(value / unit), step = pow(10, fmax(floor(log10(units)) - 1, 0));
	double up = ceil(units / step) * step * unit, asked = greatest_request(job, resource);

	asked *= asked < value ? 2 : 1;
	return asked >= value && asked < up ? ceil(asked / unit) * unit : up;
}

static struct limit memory_limit(const struct job_runs *job, struct need *needs)
{
	double overhead_bytes = 0;

	for (size_t i = 0; i < job->count; i++) {
		needs[i] = job->runs[i].of[RESOURCE_MEMORY];
		overhead_bytes = fmax(overhead_bytes, job->runs[i].overhead_bytes);
	}

	struct limit limit = margin_limit(needs, job->count, memory_rule);

	if (isnan(limit.value))
		return limit;
	/* A lower bound comes from an earlier request, which already included the overhead. */
	limit.value =
		limit.is_lower_bound
			? fmax(limit.value, memory_rule.least_factor * limit.seen + overhead_bytes)
			: limit.value + overhead_bytes;
	each_run (run, job)
		limit.value =
			fmax(fmax(limit.value, fmax(run->heap_limit_bytes, run->larger_heap_bytes)),
			     memory_rule.least_factor * run->coinciding_bytes + overhead_bytes);
	limit.value = rounded(job, RESOURCE_MEMORY, fmax(limit.value, LEAST_MEMORY_BYTES), MIB);
	return limit;
}

/*
 * Page cache fills whatever memory a job gets, so a margin on such a peak would raise the request
 * with every run. The run with the highest peak shows that its request was enough.
 */
static void cap_at_request(struct job_runs *job)
{
	struct limit *limit = &job->limits[RESOURCE_MEMORY];
	double most = NAN;

	each_run (run, job) {
		const struct need *need = &run->of[RESOURCE_MEMORY];
		double least = memory_rule.least_factor * need->seen + run->overhead_bytes;
		bool is_bound = limit->is_lower_bound && need->certainty != NEED_MEASURED;
		bool decides = is_bound ? !isnan(need->seen) : need->seen == limit->seen;
		bool has_fitted =
			run->may_count_cache && need->seen <= FITTED_FACTOR * need->requested;

		if ((is_bound && need->certainty == NEED_EXHAUSTED) || (decides && !has_fitted))
			return;
		if (has_fitted)
			least = decides ? need->requested : fmin(least, need->requested);
		most = fmax(most, least);
	}
	job->is_capped_at_request = limit->value > MIB * ceil(most / MIB);
	if (job->is_capped_at_request)
		limit->value = MIB * ceil(most / MIB);
}

static struct limit time_limit(const struct job_runs *job, struct need *needs)
{
	double longest_s = 0;

	for (size_t i = 0; i < job->count; i++) {
		needs[i] = job->runs[i].of[RESOURCE_TIME];
		longest_s = fmax(longest_s, needs[i].seen);
		/* A hung run would have filled any limit. */
		needs[i].seen =
			job->runs[i].has_hung
				? NAN
				: demand_wall_s(&job->runs[i], job->limits[RESOURCE_CPUS].value);
	}

	struct limit limit = margin_limit(needs, job->count, time_rule);

	limit.value = rounded(job, RESOURCE_TIME, fmax(limit.value, limit.seen + EXTRA_TIME_S), 60);
	limit.seen = longest_s;
	/* The unrecorded script around the steps may need all of the requested time. */
	each_run (run, job)
		if (run->lacks_script)
			limit.value =
				fmax(limit.value, 60 * ceil(run->of[RESOURCE_TIME].requested / 60));
	return limit;
}

/* A run that hit its limit reveals that limit, unless its memory was only sampled. */
static bool reveals_limit(const struct demand *run, enum resource resource)
{
	return !isnan(run->of[resource].requested) ||
	       (run->of[resource].certainty == NEED_EXHAUSTED &&
		(resource == RESOURCE_TIME || !run->is_imported));
}

/* A lower bound is safe to request only if it is at least the job's earlier request. */
static void withhold_unsafe_bounds(struct job_runs *job)
{
	static const double units[RESOURCE_COUNT] = {1, MIB, 60};

	for (int resource = 0; resource < RESOURCE_COUNT; resource++) {
		struct limit *limit = &job->limits[resource];
		bool is_limit_known = false, is_measured = false;

		each_run (run, job) {
			const struct need *need = &run->of[resource];

			is_limit_known |=
				need->certainty != NEED_MEASURED && reveals_limit(run, resource);
			is_measured |= need->certainty == NEED_MEASURED && !isnan(need->seen);
		}
		if (!limit->is_lower_bound || is_limit_known || isnan(limit->value))
			continue;

		double asked = greatest_request(job, resource);

		job->is_withheld[resource] = !is_measured && isnan(asked);
		limit->value = job->is_withheld[resource]
				       ? NAN
				       : rounded(job, resource,
						 fmax(limit->value,
						      either(asked, UNSURE_FACTOR * limit->seen)),
						 units[resource]);
	}
}

/* Assumes unchanged run times. Negative if the runs needed more than they requested. */
static struct size_saving savings(const struct job_runs *job)
{
	double core_s = NAN, byte_s = NAN;

	each_run (run, job) {
		double wall_s = run->of[RESOURCE_TIME].seen;
		double cpus = run->of[RESOURCE_CPUS].requested - job->limits[RESOURCE_CPUS].value;
		double bytes =
			run->of[RESOURCE_MEMORY].requested - job->limits[RESOURCE_MEMORY].value;

		if (!isnan(cpus))
			core_s = either(core_s, 0) + cpus * wall_s;
		if (!isnan(bytes))
			byte_s = either(byte_s, 0) + bytes * fmax(run->nodes, 1) * wall_s;
	}
	return (struct size_saving){core_s / HOUR_S, byte_s / GIB / HOUR_S};
}

static bool is_peak_bounded(const struct job_runs *job)
{
	each_run (run, job)
		if (run->is_peak_bounded &&
		    run->of[RESOURCE_MEMORY].seen == job->limits[RESOURCE_MEMORY].seen)
			return true;
	return false;
}

static void note(struct result_note_list *notes, bool applies, const char *id, const char *text)
{
	if (applies)
		notes_add(notes, id, "%s", text);
}

static void add_notes_on_findings(struct result_note_list *notes, const struct job_runs *job)
{
	bool is_oversubscribed = false, has_small_heap = false, has_hung = false,
	     was_growing = false;

	each_run (run, job) {
		is_oversubscribed |= run->is_oversubscribed;
		has_small_heap |= run->larger_heap_bytes > 0;
		has_hung |= run->has_hung;
		was_growing |= run->was_growing;
	}
	note(notes, has_hung, "hang",
	     "A run hung, so its time is not used, and a longer limit would not help. `whorl "
	     "report` "
	     "shows where it stopped.");
	note(notes, is_oversubscribed, "oversubscribed",
	     "A run's threads queued behind each other. The advice adds no CPUs for them. Follow "
	     "the "
	     "advice of `whorl report`, and size the job again.");
	note(notes, has_small_heap, "small-heap",
	     "A run lost time to garbage collection, so the memory leaves room for a larger heap. "
	     "`whorl report` says how to set it.");
	note(notes, was_growing, "memory-growth",
	     "A run's memory was still growing when it ended, so a known request is not reduced. "
	     "A longer run will need more.");
}

static void add_notes(struct result_note_list *notes, const struct job_runs *job)
{
	const struct limit *limits = job->limits;
	bool exhausted[RESOURCE_COUNT] = {0}, has_finished = false, is_partial = false;
	bool misses_tmpfs = false, has_only_mean = false, has_gpus = false, is_raised = false;
	bool lacks_script = false, has_default_heap = false, was_growing = false;

	each_run (run, job) {
		for (int resource = 0; resource < RESOURCE_COUNT; resource++)
			exhausted[resource] |= run->of[resource].certainty == NEED_EXHAUSTED &&
					       limits[resource].is_lower_bound;
		has_finished |= run->is_finished;
		is_partial |= run->is_partial;
		has_gpus |= run->gpus > 0 &&
			    limits[RESOURCE_CPUS].value < run->of[RESOURCE_CPUS].requested;
		misses_tmpfs |= run->misses_tmpfs;
		was_growing |= run->was_growing;
		lacks_script |= run->lacks_script;
		has_default_heap |= run->heap_limit_bytes >
				    NOTABLE_HEAP_FACTOR *
					    fmax(limits[RESOURCE_MEMORY].seen, LEAST_MEMORY_BYTES);
		has_only_mean |= run->cpu_s > 0 &&
				 limits[RESOURCE_CPUS].value < run->of[RESOURCE_CPUS].requested;
	}
	for (int resource = RESOURCE_MEMORY; resource < RESOURCE_COUNT; resource++)
		is_raised |= !limits[resource].is_lower_bound &&
			     limits[resource].value > greatest_request(job, resource);
	note(notes, lacks_script, "steps-only",
	     "Only the job's steps were recorded, so the time limit is not reduced and the memory "
	     "covers only those steps. To size the whole job, record its batch script too, or "
	     "import it from sacct.");
	note(notes, is_raised, "above-request",
	     greatest_request(job, RESOURCE_MEMORY) < LEAST_MEMORY_BYTES
		     ? "This advice is higher than the runs requested, because it is never under "
		       "100 MiB and adds a safety margin. Check that the partition allows it."
		     : "This advice is higher than the runs requested, because it adds a safety "
		       "margin to what they needed. Check that the partition allows it.");
	note(notes, job->is_capped_at_request, "page-cache",
	     "The scheduler's memory peak may include page cache, which grows to fill the limit. "
	     "No run ran out of memory, so the request is not raised. Use `whorl run` to measure "
	     "what the job really needs.");
	note(notes, job->may_be_several, "unnamed",
	     "These runs have no distinguishing name. They are grouped because they made the same "
	     "request, so they may be different jobs.");
	note(notes, has_gpus, "gpu-job",
	     "This job uses GPUs. Keep its GPU request, and check that fewer CPUs still keep the "
	     "GPUs busy.");
	note(notes, lacks_task_count(job), "tasks-unknown",
	     "The accounting record has no task count, so divide the CPUs among the tasks "
	     "yourself. sacct reports the count as NTasks, unless mpirun started the tasks.");
	note(notes, exhausted[RESOURCE_TIME], "timed-out",
	     "A run hit its time limit, so the advice doubles that limit. The job may need even "
	     "more.");
	note(notes, exhausted[RESOURCE_MEMORY], "out-of-memory",
	     "A run was killed, or failed close to its memory limit. The advice doubles that limit "
	     "if it is known. The job may need even more, and no limit is enough for a leak. "
	     "`whorl report` says if its memory grew steadily.");
	note(notes, !has_finished, "none-finished",
	     "None of the runs finished, so no request is reduced. Size the job again after a run "
	     "has finished.");
	note(notes,
	     has_finished && limits[RESOURCE_TIME].is_lower_bound && !exhausted[RESOURCE_TIME],
	     "longest-unfinished",
	     "The longest run did not finish, so its time limit is not reduced. If that limit is "
	     "not known, the advice is twice the run's time.");
	note(notes,
	     has_finished && limits[RESOURCE_MEMORY].is_lower_bound &&
		     !exhausted[RESOURCE_MEMORY] && !was_growing,
	     "peak-unsure",
	     "The highest memory peak is only a lower bound, because that run did not finish or "
	     "its record is incomplete. Its memory request is therefore not reduced. If that "
	     "request is not shown here and is higher than the advice, keep it.");
	note(notes, has_default_heap, "default-heap",
	     "The advice is far above what the job used, because Java's default heap is a quarter "
	     "of the memory limit, and Node's is half. To request less, set -Xmx or "
	     "--max-old-space-size and size the job again.");
	note(notes, is_peak_bounded(job), "peak-bounded",
	     job->runs->is_imported
		     ? "The memory shown as used is an upper bound, because the accounting record "
		       "adds up separate peaks. Use `whorl run` to measure the real peak."
		     : "The memory shown as used is an upper bound. For an accurate peak, record "
		       "with the eBPF probes; see `whorl doctor`.");
	note(notes, is_partial, "partial",
	     "Part of a run's work happened outside its recording, so that run is not used for the "
	     "advice on CPUs or memory.");
	note(notes, !is_partial && isnan(limits[RESOURCE_CPUS].seen), "cpus-unknown",
	     "The CPU use is not known, so keep the job's current request. sacct reports it as "
	     "TotalCPU, and Nextflow as %cpu.");
	note(notes, !is_partial && isnan(limits[RESOURCE_MEMORY].seen), "memory-unknown",
	     "The memory peak is not known, so keep the job's current request. sacct reports it as "
	     "MaxRSS (but not with -X), and Nextflow as peak_rss.");
	if (may_have_ranks(job))
		notes_add(notes, "script-only",
			  "The accounting record does not show whether the script starts threads "
			  "or MPI ranks. %s, so keep its current request for tasks and CPUs.",
			  limits[RESOURCE_CPUS].is_lower_bound ? "No finished run shows its CPU use"
							       : "Most of its CPUs were busy");
	note(notes,
	     !may_have_ranks(job) && job->runs->tasks == job->runs->nodes &&
		     limits[RESOURCE_CPUS].value > job->tasks,
	     "one-task",
	     "The scheduler saw one task per node. If that task starts MPI ranks itself, request "
	     "the CPUs with --ntasks instead of --cpus-per-task.");
	note(notes, has_only_mean, "mean-cpus",
	     "Only the mean CPU use is known. A job that works in bursts will run slower on fewer "
	     "CPUs; the advised time limit allows for that.");
	note(notes, misses_tmpfs, "tmpfs-unseen",
	     "Files on tmpfs, such as /dev/shm, were not measured. They count against the memory "
	     "limit, so add any that the job keeps there.");
}

static void store_limits(struct size_advice *out, const struct job_runs *job)
{
	const struct limit *limits = job->limits;

	out->seen = (struct size_seen){limits[RESOURCE_CPUS].seen, limits[RESOURCE_MEMORY].seen,
				       limits[RESOURCE_TIME].seen};
	out->request = (struct size_request){median_request(job, RESOURCE_CPUS),
					     median_request(job, RESOURCE_MEMORY),
					     median_request(job, RESOURCE_TIME)};
	out->advice.cpus = limits[RESOURCE_CPUS].value;
	out->advice.memory_bytes = limits[RESOURCE_MEMORY].value;
	out->advice.time_limit_s = limits[RESOURCE_TIME].value;
	if (!lacks_task_count(job) && !may_have_ranks(job))
		out->advice.cpus_per_task = out->advice.cpus / job->tasks;
	/* Otherwise the scheduler may put more tasks on a node than its memory was sized for. */
	if (job->runs->is_spread_evenly)
		out->advice.tasks_per_node = ceil(job->tasks / job->runs->nodes);
	schema_start_list(&out->lower_bounds);
	for (int resource = 0; resource < RESOURCE_COUNT; resource++)
		if (limits[resource].is_lower_bound && !job->is_withheld[resource])
			array_push(&out->lower_bounds, {resource});
}

static struct size_advice advise(const char *name, const char *user, const struct demand *runs,
				 size_t count, bool is_for_request)
{
	struct job_runs job = {.runs = runs,
			       .count = count,
			       .tasks = fmax(runs->tasks, 1),
			       .may_be_several = count > 1 && runs->is_imported &&
						 (!name || job_name_is_generic(name))};
	AUTO_FREE struct need *needs = alloc_zeroed(count, sizeof(*needs));
	struct size_advice out;

	job.limits[RESOURCE_CPUS] = cpu_limit(&job);
	job.limits[RESOURCE_MEMORY] = memory_limit(&job, needs);
	job.limits[RESOURCE_TIME] = time_limit(&job, needs);
	cap_at_request(&job);
	if (is_for_request)
		withhold_unsafe_bounds(&job);

	schema_init(size_advice_schema(), &out);
	out.name = alloc_string(name);
	out.user = alloc_string(user);
	out.runs = count;
	out.unfinished_runs = 0;
	out.lacks_cpu_request = true;
	each_run (run, &job) {
		out.unfinished_runs += !run->is_finished;
		out.lacks_cpu_request &= run->lacks_cpu_request;
	}
	out.nodes = runs->nodes;
	out.tasks = runs->tasks;
	store_limits(&out, &job);
	out.saved = savings(&job);
	schema_start_list(&out.notes);
	add_notes_on_findings(&out.notes, &job);
	add_notes(&out.notes, &job);
	schema_normalize(size_advice_schema(), &out);
	return out;
}

struct size_advice advice_for(const struct demand *runs, size_t count)
{
	return advise(NULL, NULL, runs, count, false);
}

struct size_advice advice_to_request(const char *name, const char *user, const struct demand *runs,
				     size_t count)
{
	return advise(name, user, runs, count, true);
}
