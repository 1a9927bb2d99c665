#include "plan/demand.h"

#include <signal.h>

#include "base/units.h"
#include "model/recorder_memory.h"
#include "plan/remedy.h"

/* A burst shorter than this share of the run does not justify more CPUs. */
#define SHORTEST_PHASE 0.05
/* Of the CPU time, the rest being spinning or communication. */
#define LEAST_WORKING_SHARE 0.9
#define SHORTEST_ACCOUNTED_S 2
/* Slurm stores start and end in whole seconds, so the elapsed time may be out by one. */
#define SACCT_TICK_S 1
/* Snakemake starts two more copies of itself on the job's node, and no benchmark counts them. */
#define SNAKEMAKE_BYTES (256 * MIB)

static bool is_imported_from(const struct fingerprint *fingerprint, const char *const sources[])
{
	return text_is_in(fingerprint->job.source, sources) && !fingerprint->job.recorded &&
	       !fingerprint->mode;
}

static bool is_from_scheduler(const struct fingerprint *fingerprint)
{
	return is_imported_from(fingerprint, NAME_LIST("sacct", "pbs"));
}

static double allocated_cpus(const struct fingerprint *fingerprint)
{
	return fmin(fingerprint->allocation.cpus, ceil(fingerprint->allocation.quota_cores));
}

/* Whether most of the queueing that the finding is about was behind the job's own threads. */
static bool is_oversubscribed(const struct fingerprint *fingerprint)
{
	return fingerprint_find(fingerprint, "oversubscription") &&
	       2 * fingerprint->cpu.self_queued_s > fingerprint->cpu.run_queue_wait_s;
}

/* A thread that spins or yields queues like any other, and a collector adds threads with the CPUs.
 */
static bool may_queue_without_work(const struct fingerprint *fingerprint)
{
	double busy_s = 0, working_s = 0;

	array_each (phase, &fingerprint->phases) {
		busy_s += phase->cores_busy * (phase->end_s - phase->start_s);
		working_s += phase->cores_working * (phase->end_s - phase->start_s);
	}
	return working_s < LEAST_WORKING_SHARE * busy_s || is_oversubscribed(fingerprint) ||
	       fingerprint_find(fingerprint, "garbage-collection");
}

/*
 * Adds the threads that waited for each other's CPUs, since they would have used more. That goes
 * beyond the CPUs that the job had only as far as it had work for more on average.
 */
static double busiest_phase_cpus(const struct fingerprint *fingerprint)
{
	double wall_s = fingerprint->wall_s, most = NAN;
	double queued = fmax(fingerprint->cpu.self_queued_s / fmax(wall_s, 1e-9), 0);
	double usable = allocated_cpus(fingerprint);

	array_each (phase, &fingerprint->phases)
		if (phase->end_s - phase->start_s >= SHORTEST_PHASE * wall_s)
			most = fmax(most, phase->cores_busy);
	if (!may_queue_without_work(fingerprint))
		usable = fmax(usable, fingerprint->cpu.cores_busy + queued);
	return usable > most ? fmin(most + queued, usable) : most;
}

/* Accounting records round the run time, which makes the mean number of CPUs inexact. */
static double accounted_cpus(const struct fingerprint *fingerprint, double mean, double requested)
{
	const char *source = fingerprint->job.source;
	double wall_s = fingerprint->wall_s, cpu_s = mean * wall_s;

	if (!source || fingerprint->job.recorded || !(mean > 0))
		return mean;
	if (wall_s < SHORTEST_ACCOUNTED_S)
		return fmin(mean, either(requested, 1));

	bool may_have_used_its_request = cpu_s / (wall_s + SACCT_TICK_S) <= requested &&
					 requested <= cpu_s / (wall_s - SACCT_TICK_S);

	return is_from_scheduler(fingerprint) && may_have_used_its_request ? requested : mean;
}

static void find_cpus(struct demand *demand, const struct fingerprint *fingerprint)
{
	double wall_s = fingerprint->wall_s, busiest = busiest_phase_cpus(fingerprint);
	double mean = either(fingerprint->cpu.cores_busy,
			     wall_s ? fingerprint_cpu_s(fingerprint) / wall_s : NAN);
	struct need *need = &demand->of[RESOURCE_CPUS];

	need->seen = fmax(busiest, accounted_cpus(fingerprint, mean, need->requested));
	demand->cpu_s = isnan(busiest) ? mean * wall_s : NAN;
}

/* Mapped files count: they can be evicted, but the job would then thrash. */
static void find_memory(struct demand *demand, const struct fingerprint *fingerprint)
{
	struct need *need = &demand->of[RESOURCE_MEMORY];
	bool is_of_many_nodes =
		demand->nodes > 1 && is_imported_from(fingerprint, NAME_LIST("pbs"));
	double node_bytes = either(fingerprint->memory.node_peak_bytes,
				   is_of_many_nodes ? NAN : fingerprint->memory.peak_bytes);
	double bound_bytes = fingerprint->memory.upper_bound_bytes;
	double held_bytes = either(node_bytes, fingerprint->memory.task_peak_bytes) +
			    fmax(fingerprint->memory.tmpfs_bytes, 0);

	need->seen =
		either(bound_bytes, either(fingerprint->memory.charged_peak_bytes, held_bytes)) +
		fmax(fingerprint->memory.mapped_file_bytes, 0);
	demand->coinciding_bytes = fingerprint->memory.coinciding_peak_bytes;
	/* The limit that the run had was evidently enough for its heap. */
	if (fingerprint->memory.default_heap_limit_bytes > 0)
		demand->heap_limit_bytes =
			fmin(fingerprint->memory.default_heap_limit_bytes,
			     fmin(need->requested, fingerprint->machine.memory_bytes));
	demand->is_peak_bounded = bound_bytes >= 0;
	if (isnan(node_bytes) ||
	    (fingerprint->memory.peak_is_lower_bound.is_true && !demand->is_peak_bounded))
		need->certainty = NEED_AT_LEAST;
	demand->is_peak_bounded |= fingerprint->memory.peak_is_upper_bound.is_true;
	demand->may_count_cache = is_from_scheduler(fingerprint);
	demand->is_spread_evenly =
		demand->is_imported && demand->nodes > 1 && demand->tasks > demand->nodes;
	if (is_imported_from(fingerprint, NAME_LIST("snakemake")))
		demand->overhead_bytes = SNAKEMAKE_BYTES;
	if (fingerprint->mode)
		demand->overhead_bytes =
			either(fingerprint->recorder.peak_bytes, RECORDER_DEFAULT_LIMIT_BYTES) +
			fmax(fingerprint->runtime.peak_bytes, 0);
	demand->misses_tmpfs = need->seen >= 0 && isnan(fingerprint->memory.tmpfs_bytes);
}

/*
 * A peak that includes page cache approaches any limit, and the scheduler reports real OOM kills.
 */
static bool is_near_memory_limit(const struct demand *demand)
{
	const struct need *memory = &demand->of[RESOURCE_MEMORY];

	if (demand->may_count_cache)
		return memory->seen > FITTED_FACTOR * memory->requested;
	return memory->seen >= NEAR_MEMORY_LIMIT * memory->requested;
}

/*
 * For records with no state. Slurm gives a job that it killed the exit code 0, and a sum of peaks
 * is capped at the request.
 */
static bool seems_ended_by_limit(const struct demand *demand, const struct fingerprint *fingerprint)
{
	const struct need *memory = &demand->of[RESOURCE_MEMORY],
			  *time = &demand->of[RESOURCE_TIME];
	double bytes = demand->is_peak_bounded ? fingerprint->memory.task_peak_bytes : memory->seen;

	if (!is_from_scheduler(fingerprint) &&
	    !(demand->is_imported && isnan(fingerprint->exit_code)))
		return false;
	return time->seen >= time->requested || FITTED_FACTOR * bytes >= memory->requested;
}

static void classify_ending(struct demand *demand, const struct fingerprint *fingerprint)
{
	enum job_state state = fingerprint->job.state;
	struct need *memory = &demand->of[RESOURCE_MEMORY], *time = &demand->of[RESOURCE_TIME];
	bool is_known = state != JOB_STATE_COUNT;
	bool has_failed =
		is_known ? state == JOB_FAILED
			 : fingerprint->exit_code > 0 || seems_ended_by_limit(demand, fingerprint);

	demand->is_finished = (is_known ? state == JOB_COMPLETED : !has_failed) &&
			      !flag_is_false(fingerprint->complete);
	if (demand->is_finished)
		return;
	for (int resource = 0; resource < RESOURCE_COUNT; resource++)
		demand->of[resource].certainty = NEED_AT_LEAST;
	if (state == JOB_TIMED_OUT ||
	    (has_failed && time->seen >= NEAR_TIME_LIMIT * time->requested))
		time->certainty = NEED_EXHAUSTED;
	else if (state == JOB_OUT_OF_MEMORY ||
		 (has_failed &&
		  (fingerprint->exit_code == 128 + SIGKILL || is_near_memory_limit(demand))))
		memory->certainty = NEED_EXHAUSTED;
}

static double larger_heap_bytes(const struct fingerprint *fingerprint)
{
	const struct fingerprint_finding *finding =
		fingerprint_find(fingerprint, "garbage-collection");

	if (!finding)
		return 0;

	double bytes = remedy_room_for_heap(finding->evidence.heap_bytes);

	array_each (variable, &finding->change.environment)
		bytes = fmax(bytes, remedy_memory_bytes(variable->name, variable->value));
	return isnan(bytes) ? 0 : fmin(bytes, fingerprint->machine.memory_bytes);
}

/* What a faulty run used is not what the job needs. */
static void heed_findings(struct demand *demand, const struct fingerprint *fingerprint)
{
	struct need *memory = &demand->of[RESOURCE_MEMORY];

	demand->is_oversubscribed = is_oversubscribed(fingerprint);
	demand->larger_heap_bytes = larger_heap_bytes(fingerprint);
	demand->has_hung = fingerprint_find(fingerprint, "hang");
	demand->was_growing = fingerprint_find(fingerprint, "memory-growth");
	/* A finished run's peak is enough for the same work, which is better than no advice. */
	if (demand->was_growing && memory->certainty == NEED_MEASURED &&
	    (memory->requested > 0 || !demand->is_finished))
		memory->certainty = NEED_AT_LEAST;
	if (!demand->has_hung)
		return;
	demand->is_finished = false;
	for (int resource = 0; resource < RESOURCE_COUNT; resource++)
		demand->of[resource].certainty = NEED_AT_LEAST;
}

/* The figures of the launcher, or of one rank, must not be mistaken for the whole job's. */
static bool is_partial(const struct fingerprint *fingerprint, const struct demand *demand)
{
	return fingerprint->mpi.world_size > fingerprint->mpi.ranks ||
	       (demand->nodes > 1 && !demand->lacks_task_count &&
		!(demand->tasks >= demand->nodes)) ||
	       (flag_is_false(fingerprint->complete) &&
		fingerprint_has_gap(fingerprint, OUTSIDE_GAPS));
}

struct demand demand_of(const struct fingerprint *fingerprint, const double *requested)
{
	const double own[RESOURCE_COUNT] = {
		either(fingerprint->request.cpus, allocated_cpus(fingerprint)),
		either(fingerprint->request.memory_bytes, fingerprint->memory.oom_limit_bytes),
		fingerprint->request.time_limit_s};
	struct demand demand = {
		.nodes = either(fingerprint->job.nodes,
				fingerprint->nodes.count ? (double)fingerprint->nodes.count : NAN),
		.tasks = either(fmax(fingerprint->mpi.ranks, fingerprint->mpi.world_size),
				fingerprint->job.tasks),
		.of[RESOURCE_TIME].seen = fingerprint->wall_s,
		.is_imported = is_imported_from(fingerprint,
						NAME_LIST("sacct", "pbs", "nextflow", "snakemake")),
		.lacks_script = fingerprint->job.lacks_script.is_true,
	};

	for (int resource = 0; resource < RESOURCE_COUNT; resource++)
		demand.of[resource].requested =
			either(requested ? requested[resource] : NAN, own[resource]);
	demand.lacks_cpu_request =
		isnan(fingerprint->request.cpus) && (!requested || isnan(requested[RESOURCE_CPUS]));
	demand.lacks_task_count = isnan(demand.tasks) && is_from_scheduler(fingerprint);
	demand.may_start_ranks = is_from_scheduler(fingerprint) && fingerprint->job.step;
	demand.gpus =
		fmax(fmax(ceil(fingerprint->gpu.devices.count / fmax(fingerprint->nodes.count, 1)),
			  fingerprint->budget[PART_GPU] > 0),
		     ceil(fingerprint->request.gpus / fmax(demand.nodes, 1)));
	find_cpus(&demand, fingerprint);
	find_memory(&demand, fingerprint);
	demand.is_partial = is_partial(fingerprint, &demand);
	if (demand.is_partial)
		demand.of[RESOURCE_CPUS].seen = demand.of[RESOURCE_MEMORY].seen = NAN;
	if (demand.is_partial && !(demand.nodes > 1))
		demand.nodes = NAN;
	classify_ending(&demand, fingerprint);
	heed_findings(&demand, fingerprint);
	return demand;
}

double demand_wall_s(const struct demand *demand, double cpus)
{
	const struct need *need = &demand->of[RESOURCE_CPUS];
	double wall_s = demand->of[RESOURCE_TIME].seen, had = fmax(need->requested, need->seen);

	if (!(cpus < had))
		return wall_s;
	if (isnan(demand->cpu_s))
		return wall_s * fmax(need->seen / cpus, 1);
	/* At worst, all the work was done in bursts on every CPU that the run had. */
	return wall_s + demand->cpu_s * (1 / cpus - 1 / had);
}
