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
			fmax(fmax(limit.value, run->heap_limit_bytes),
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
		needs[i].seen = demand_wall_s(&job->runs[i], job->limits[RESOURCE_CPUS].value);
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
			core_s = (isnan(core_s) ? 0 : core_s) + cpus * wall_s;
		if (!isnan(bytes))
			byte_s =
				(isnan(byte_s) ? 0 : byte_s) + bytes * fmax(run->nodes, 1) * wall_s;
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

static void add_notes(struct result_note_list *notes, const struct job_runs *job)
{
	const struct limit *limits = job->limits;
	bool exhausted[RESOURCE_COUNT] = {0}, has_finished = false, is_partial = false;
	bool misses_tmpfs = false, has_only_mean = false, has_gpus = false, is_raised = false;
	bool lacks_script = false, has_default_heap = false;

	each_run (run, job) {
		for (int resource = 0; resource < RESOURCE_COUNT; resource++)
			exhausted[resource] |= run->of[resource].certainty == NEED_EXHAUSTED &&
					       limits[resource].is_lower_bound;
		has_finished |= run->is_finished;
		is_partial |= run->is_partial;
		has_gpus |= run->gpus > 0 &&
			    limits[RESOURCE_CPUS].value < run->of[RESOURCE_CPUS].requested;
		misses_tmpfs |= run->misses_tmpfs;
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
	     "Only steps were recorded, so a time limit is not cut, and the memory is theirs "
	     "alone. To size all of the job, record its script too, or import it from sacct.");
	note(notes, is_raised, "above-request",
	     "The runs fitted in less than this advice, with little to spare. Check that the "
	     "partition allows it.");
	note(notes, job->is_capped_at_request, "page-cache",
	     "A scheduler's peak may include page cache, which fills what a job is given. No run "
	     "ran out, so the request is not raised. `whorl run` tells what the job needs.");
	note(notes, job->may_be_several, "unnamed",
	     "No name tells these runs apart. They asked for the same, and may be several jobs.");
	note(notes, has_gpus, "gpu-job",
	     "This job has GPUs. Keep its request for them, and check that fewer CPUs still feed "
	     "them.");
	note(notes, lacks_task_count(job), "tasks-unknown",
	     "The accounts do not tell its tasks, so divide the CPUs among them yourself. sacct "
	     "tells them in NTasks, unless mpirun started them.");
	note(notes, exhausted[RESOURCE_TIME], "timed-out",
	     "A run met its time limit, so that is doubled. It may need more.");
	note(notes, exhausted[RESOURCE_MEMORY], "out-of-memory",
	     "A run was killed, or failed near its memory limit, so that limit is doubled if it is "
	     "known. It may need more.");
	note(notes, !has_finished, "none-finished",
	     "No run was seen to finish, so nothing is cut. Size it again when one has.");
	note(notes,
	     has_finished && limits[RESOURCE_TIME].is_lower_bound && !exhausted[RESOURCE_TIME],
	     "longest-unfinished",
	     "The longest run did not finish, so its time limit is not cut. Where that is not "
	     "known, its time is doubled.");
	note(notes,
	     has_finished && limits[RESOURCE_MEMORY].is_lower_bound && !exhausted[RESOURCE_MEMORY],
	     "peak-unsure",
	     "The highest peak is from a run that did not finish, or that the accounts tell too "
	     "little of, so its memory is not cut. Where its request is not known, keep the job's "
	     "own if that is higher.");
	note(notes, has_default_heap, "default-heap",
	     "Java's heap is a quarter of the memory limit by default, and Node's half, so this is "
	     "far more than the job used. To ask for less, set -Xmx or --max-old-space-size, and "
	     "size it again.");
	note(notes, is_peak_bounded(job), "peak-bounded",
	     job->runs->is_imported
		     ? "The memory shown as used is the most that it can have been, since the "
		       "accounts add up peaks. `whorl run` measures it."
		     : "The memory shown as used is the most that it can have been. With the "
		       "probes, "
		       "`whorl run` measures it closely.");
	note(notes, is_partial, "partial",
	     "Part of the work ran where it was not measured. Such a run tells nothing of CPUs or "
	     "memory.");
	note(notes, !is_partial && isnan(limits[RESOURCE_CPUS].seen), "cpus-unknown",
	     "No use of CPUs is known, so keep what the job asks for. sacct tells it in TotalCPU, "
	     "and Nextflow in %cpu.");
	note(notes, !is_partial && isnan(limits[RESOURCE_MEMORY].seen), "memory-unknown",
	     "No memory peak is known, so keep what the job asks for. sacct tells it in MaxRSS, "
	     "though not with -X, and Nextflow in peak_rss.");
	note(notes, may_have_ranks(job), "script-only",
	     "The accounts do not tell whether its script starts threads or MPI ranks, and most of "
	     "its CPUs were busy, so keep its request for them.");
	note(notes,
	     !may_have_ranks(job) && job->runs->tasks == job->runs->nodes &&
		     limits[RESOURCE_CPUS].value > job->tasks,
	     "one-task",
	     "The scheduler saw one task on a node. If that starts MPI ranks itself, ask for the "
	     "CPUs as "
	     "tasks.");
	note(notes, has_only_mean, "mean-cpus",
	     "Only the mean use of CPUs is known. A job that works in bursts will be slower on "
	     "fewer, and the time limit allows for that.");
	note(notes, misses_tmpfs, "tmpfs-unseen",
	     "Files on tmpfs, such as /dev/shm, were not measured. Add any that a job keeps "
	     "there.");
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
	each_run (run, &job)
		out.unfinished_runs += !run->is_finished;
	out.nodes = runs->nodes;
	out.tasks = runs->tasks;
	store_limits(&out, &job);
	out.saved = savings(&job);
	schema_start_list(&out.notes);
	add_notes(&out.notes, &job);
	schema_normalize(size_advice_schema(), &out);
	return out;
}

struct size_advice advice_for(const char *name, const char *user, const struct demand *runs,
			      size_t count)
{
	return advise(name, user, runs, count, false);
}

struct size_advice advice_to_request(const char *name, const char *user, const struct demand *runs,
				     size_t count)
{
	return advise(name, user, runs, count, true);
}
