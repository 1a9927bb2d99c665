#include "plan/demand.h"

#include <signal.h>

#include "base/units.h"
#include "model/recorder_memory.h"

#define NUMBER(key) json_number_at(fingerprint, key)
/* A burst shorter than this share of the run is not worth CPUs of its own. */
#define SHORTEST_PHASE 0.05
#define SHORTEST_ACCOUNTED_S 2
/* Slurm keeps a start and an end in whole seconds, so their difference errs by up to one. */
#define SACCT_TICK_S 1
/* The Snakemake that submits a job starts two more on its node, which no benchmark counts. */
#define SNAKEMAKE_BYTES (256 * MIB)

static bool is_imported_from(const json_t *fingerprint, const char *const sources[])
{
	return text_is_in(json_text_at(fingerprint, "job.source"), sources) &&
	       !json_text_at(fingerprint, "job.recorded") && !json_text_at(fingerprint, "mode");
}

static bool is_from_scheduler(const json_t *fingerprint)
{
	return is_imported_from(fingerprint, NAME_LIST("sacct", "pbs"));
}

/* Threads that queued behind each other would have used more. */
static double busiest_phase_cpus(const json_t *fingerprint)
{
	double wall_s = NUMBER("wall_s"), most = NAN;
	json_t *phase;
	size_t index;

	json_array_foreach (json_at(fingerprint, "phases"), index, phase)
		if (json_number_at(phase, "end_s") - json_number_at(phase, "start_s") >=
		    SHORTEST_PHASE * wall_s)
			most = fmax(most, json_number_at(phase, "cores_busy"));
	return most + fmax(NUMBER("cpu.self_queued_s") / fmax(wall_s, 1e-9), 0);
}

/* Accounts round the run time, which a mean of CPUs is divided by. */
static double accounted_cpus(const json_t *fingerprint, double mean, double requested)
{
	const char *source = json_text_at(fingerprint, "job.source");
	double wall_s = NUMBER("wall_s"), cpu_s = mean * wall_s;

	if (!source || json_at(fingerprint, "job.recorded") || !(mean > 0))
		return mean;
	if (wall_s < SHORTEST_ACCOUNTED_S)
		return fmin(mean, either(requested, 1));

	bool may_have_used_its_request = cpu_s / (wall_s + SACCT_TICK_S) <= requested &&
					 requested <= cpu_s / (wall_s - SACCT_TICK_S);

	return is_from_scheduler(fingerprint) && may_have_used_its_request ? requested : mean;
}

static void find_cpus(struct demand *demand, const json_t *fingerprint)
{
	double wall_s = NUMBER("wall_s"), busiest = busiest_phase_cpus(fingerprint);
	double mean =
		either(NUMBER("cpu.cores_busy"), wall_s ? legacy_cpu_s(fingerprint) / wall_s : NAN);
	struct need *need = &demand->of[RESOURCE_CPUS];

	need->seen = fmax(busiest, accounted_cpus(fingerprint, mean, need->requested));
	demand->cpu_s = isnan(busiest) ? mean * wall_s : NAN;
}

/* Mapped files can be evicted, but a job whose own are would crawl. */
static void find_memory(struct demand *demand, const json_t *fingerprint)
{
	struct need *need = &demand->of[RESOURCE_MEMORY];
	bool is_of_many_nodes =
		demand->nodes > 1 && is_imported_from(fingerprint, NAME_LIST("pbs"));
	double node_bytes = either(NUMBER("memory.node_peak_bytes"),
				   is_of_many_nodes ? NAN : NUMBER("memory.peak_bytes"));
	double bound_bytes = NUMBER("memory.upper_bound_bytes");
	double held_bytes = either(node_bytes, NUMBER("memory.task_peak_bytes")) +
			    fmax(NUMBER("memory.tmpfs_bytes"), 0);

	need->seen = either(bound_bytes, either(NUMBER("memory.charged_peak_bytes"), held_bytes)) +
		     fmax(NUMBER("memory.mapped_file_bytes"), 0);
	demand->coinciding_bytes = NUMBER("memory.coinciding_peak_bytes");
	/* Its heap was large enough under the limit that it had. */
	if (NUMBER("memory.default_heap_limit_bytes") > 0)
		demand->heap_limit_bytes =
			fmin(NUMBER("memory.default_heap_limit_bytes"),
			     fmin(need->requested, NUMBER("machine.memory_bytes")));
	demand->is_peak_bounded = bound_bytes >= 0;
	if (isnan(node_bytes) ||
	    (json_is_true(json_at(fingerprint, "memory.peak_is_lower_bound")) &&
	     !demand->is_peak_bounded))
		need->certainty = NEED_AT_LEAST;
	demand->is_peak_bounded |= json_is_true(json_at(fingerprint, "memory.peak_is_upper_bound"));
	demand->may_count_cache = is_from_scheduler(fingerprint);
	demand->is_spread_evenly =
		demand->is_imported && demand->nodes > 1 && demand->tasks > demand->nodes;
	if (is_imported_from(fingerprint, NAME_LIST("snakemake")))
		demand->overhead_bytes = SNAKEMAKE_BYTES;
	if (json_text_at(fingerprint, "mode"))
		demand->overhead_bytes =
			either(NUMBER("recorder.peak_bytes"), RECORDER_DEFAULT_BUDGET_BYTES) +
			fmax(NUMBER("runtime.peak_bytes"), 0);
	demand->misses_tmpfs = need->seen >= 0 && isnan(NUMBER("memory.tmpfs_bytes"));
}

/* A peak with page cache in it comes near any limit, and the scheduler would have told of a kill.
 */
static bool is_near_memory_limit(const struct demand *demand)
{
	const struct need *memory = &demand->of[RESOURCE_MEMORY];

	if (demand->may_count_cache)
		return memory->seen > FITTED_FACTOR * memory->requested;
	return memory->seen >= NEAR_MEMORY_LIMIT * memory->requested;
}

/* Slurm gives a job that it ended the exit code 0. A sum of peaks is cut off at the request. */
static bool seems_ended_by_limit(const struct demand *demand, const json_t *fingerprint)
{
	const struct need *memory = &demand->of[RESOURCE_MEMORY],
			  *time = &demand->of[RESOURCE_TIME];
	double bytes = demand->is_peak_bounded ? NUMBER("memory.task_peak_bytes") : memory->seen;

	if (!is_from_scheduler(fingerprint) && !(demand->is_imported && isnan(NUMBER("exit_code"))))
		return false;
	return time->seen >= time->requested || FITTED_FACTOR * bytes >= memory->requested;
}

static void judge_ending(struct demand *demand, const json_t *fingerprint)
{
	enum job_state state = job_state_named(json_text_at(fingerprint, "job.state"));
	struct need *memory = &demand->of[RESOURCE_MEMORY], *time = &demand->of[RESOURCE_TIME];
	bool is_known = state != JOB_STATE_COUNT;
	bool has_failed =
		is_known ? state == JOB_FAILED
			 : NUMBER("exit_code") > 0 || seems_ended_by_limit(demand, fingerprint);

	demand->is_finished = (is_known ? state == JOB_COMPLETED : !has_failed) &&
			      !json_is_false(json_at(fingerprint, "complete"));
	if (demand->is_finished)
		return;
	for (int resource = 0; resource < RESOURCE_COUNT; resource++)
		demand->of[resource].certainty = NEED_AT_LEAST;
	if (state == JOB_TIMED_OUT ||
	    (has_failed && time->seen >= NEAR_TIME_LIMIT * time->requested))
		time->certainty = NEED_EXHAUSTED;
	else if (state == JOB_OUT_OF_MEMORY ||
		 (has_failed &&
		  (NUMBER("exit_code") == 128 + SIGKILL || is_near_memory_limit(demand))))
		memory->certainty = NEED_EXHAUSTED;
}

/* Those of the launcher, or of one rank, would pass for the whole job's. */
static bool is_partial(const json_t *fingerprint, const struct demand *demand)
{
	return NUMBER("mpi.world_size") > NUMBER("mpi.ranks") ||
	       (demand->nodes > 1 && !demand->hides_tasks && !(demand->tasks >= demand->nodes)) ||
	       (json_is_false(json_at(fingerprint, "complete")) &&
		legacy_has_gap(fingerprint, OUTSIDE_GAPS));
}

struct demand demand_of(const json_t *fingerprint, const double requested[RESOURCE_COUNT])
{
	double allocated = fmin(NUMBER("allocation.cpus"), ceil(NUMBER("allocation.quota_cores")));
	const double own[RESOURCE_COUNT] = {
		either(NUMBER("request.cpus"), allocated),
		either(NUMBER("request.memory_bytes"), NUMBER("memory.oom_limit_bytes")),
		NUMBER("request.time_limit_s")};
	struct demand demand = {
		.nodes = either(NUMBER("job.nodes"),
				json_array_size(json_at(fingerprint, "nodes")) ?: NAN),
		.tasks = either(fmax(NUMBER("mpi.ranks"), NUMBER("mpi.world_size")),
				NUMBER("job.tasks")),
		.of[RESOURCE_TIME].seen = NUMBER("wall_s"),
		.is_imported = is_imported_from(fingerprint,
						NAME_LIST("sacct", "pbs", "nextflow", "snakemake")),
		.lacks_script = json_is_true(json_at(fingerprint, "job.lacks_script")),
	};

	for (int resource = 0; resource < RESOURCE_COUNT; resource++)
		demand.of[resource].requested = either(requested[resource], own[resource]);
	demand.hides_tasks = isnan(demand.tasks) && is_from_scheduler(fingerprint);
	demand.may_start_ranks =
		is_from_scheduler(fingerprint) && json_text_at(fingerprint, "job.step");
	demand.gpus = fmax(fmax(ceil(json_array_size(json_at(fingerprint, "gpu.devices")) /
				     fmax(json_array_size(json_at(fingerprint, "nodes")), 1)),
				NUMBER("budget.gpu") > 0),
			   ceil(NUMBER("request.gpus") / fmax(demand.nodes, 1)));
	find_cpus(&demand, fingerprint);
	find_memory(&demand, fingerprint);
	demand.is_partial = is_partial(fingerprint, &demand);
	if (demand.is_partial)
		demand.of[RESOURCE_CPUS].seen = demand.of[RESOURCE_MEMORY].seen = NAN;
	if (demand.is_partial && !(demand.nodes > 1))
		demand.nodes = NAN;
	judge_ending(&demand, fingerprint);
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
