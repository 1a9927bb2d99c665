#include "plan/target_advice.h"

#include <string.h>

#include "base/units.h"
#include "plan/advice.h"

static const struct target *best_target(const struct predictor *predictor,
					const struct target_ranking *placement)
{
	array_each (target, &predictor->targets)
		if (placement->ranking.count &&
		    !strcmp(target->name, placement->ranking.items->target))
			return target;
	return NULL;
}

/* The time limit that the run would get if it had taken `factor` times as long. */
static double time_limit_s(struct demand demand, double factor)
{
	demand.of[RESOURCE_TIME].seen *= factor;
	demand.of[RESOURCE_TIME].requested *= factor;
	demand.cpu_s *= factor;

	CLEANUP(size_advice_free) struct size_advice scaled = advice_for(&demand, 1);

	return scaled.advice.time_limit_s;
}

/* The estimate already includes the wait for CPUs, so a cut here needs no longer time limit. */
static void fit_cpus(struct size_advice *job, const struct target *target, double growth)
{
	double nodes = fmax(job->nodes, 1);
	double tasks = job->advice.cpus / job->advice.cpus_per_task,
	       each = job->advice.cpus_per_task;

	if (isnan(tasks)) {
		if (!isnan(job->advice.cpus))
			job->advice.cpus =
				fmin(ceil(job->advice.cpus * growth), nodes * target->cpus);
		return;
	}
	if (tasks > nodes)
		tasks = fmax(round(tasks * growth), nodes);
	else
		each = ceil(each * growth);
	each = fmax(fmin(each, floor(target->cpus / ceil(tasks / nodes))), 1);
	job->advice.cpus = tasks * each;
	job->advice.cpus_per_task = each;
	if (ceil(tasks / nodes) > target->cpus)
		notes_add(&job->notes, "overcommit",
			  "%s has fewer CPUs than the job has tasks. Start fewer tasks, or add "
			  "--overcommit.",
			  target->name);
}

/* Each added rank may need as much memory again, and files on tmpfs count against the limit. */
static void fit_memory(struct size_advice *job, const struct planned_run *run,
		       const struct target *target, const struct time_estimate *estimate)
{
	double bytes = job->advice.memory_bytes * fmax(estimate->growth, 1);

	if (estimate->moves_into_memory)
		bytes += fmax(run->path.traffic[STORAGE_CACHED_WRITE], 0);
	if (!isnan(bytes))
		job->advice.memory_bytes =
			MIB * fmin(ceil(bytes / MIB), floor(target->memory.bytes / MIB));
}

struct size_advice advice_for_target(const struct predictor *predictor,
				     const struct target_ranking *placement,
				     const struct fingerprint *fingerprint)
{
	const struct target *target = best_target(predictor, placement);
	const struct planned_run *run = predictor->runs.items;
	struct demand demand = demand_of(fingerprint, NULL);
	struct size_advice job = advice_for(&demand, 1);

	if (!target)
		return job;

	struct time_estimate estimate = predictor_estimate(predictor, run, target);
	double factor = either(time_estimate_high_s(&estimate) / run->path.wall_s, 1);

	job.target = alloc_string(target->name);
	job.saved = (struct size_saving){NAN, NAN};
	job.advice.time_limit_s = time_limit_s(demand, factor);
	fit_cpus(&job, target, estimate.growth);
	fit_memory(&job, run, target, &estimate);
	schema_normalize(size_advice_schema(), &job);
	return job;
}
