#include "plan/relocation.h"

#include <string.h>

#include "base/units.h"
#include "plan/advice.h"
#include "plan/doubts.h"

#define ADVISED(key) json_number_at(advice, "advice." key)

static void advise(json_t *advice, const char *key, double value)
{
	json_object_set_new(json_object_get(advice, "advice"), key, json_count(value));
}

static const struct target *chosen_target(const struct outlook *outlook, const json_t *placement)
{
	const char *name =
		json_text_at(json_array_get(json_object_get(placement, "ranking"), 0), "target");

	array_each (target, &outlook->machines)
		if (name && !strcmp(target->name, name))
			return target;
	return NULL;
}

/* The limit that a run would get which had been that many times as long. */
static double time_limit_s(struct demand demand, double factor)
{
	demand.of[RESOURCE_TIME].seen *= factor;
	demand.of[RESOURCE_TIME].requested *= factor;
	demand.cpu_s *= factor;

	AUTO_JSON json_t *advice = advice_for(NULL, NULL, &demand, 1);

	return ADVISED("time_limit_s");
}

/* The prediction has the wait for CPUs that the target lacks, so fewer need no longer limit. */
static void fit_cpus(json_t *advice, const struct target *target, double growth)
{
	double nodes = fmax(json_number_at(advice, "nodes"), 1);
	double tasks = ADVISED("cpus") / ADVISED("cpus_per_task"), each = ADVISED("cpus_per_task");

	if (isnan(tasks)) {
		if (!isnan(ADVISED("cpus")))
			advise(advice, "cpus",
			       fmin(ceil(ADVISED("cpus") * growth), nodes * target->cpus));
		return;
	}
	if (tasks > nodes)
		tasks = fmax(round(tasks * growth), nodes);
	else
		each = ceil(each * growth);
	each = fmax(fmin(each, floor(target->cpus / ceil(tasks / nodes))), 1);
	advise(advice, "cpus", tasks * each);
	advise(advice, "cpus_per_task", each);
	if (ceil(tasks / nodes) > target->cpus)
		doubts_add(json_object_get(advice, "notes"), "overcommit",
			   "%s has fewer CPUs than the job has tasks. Start fewer, or add "
			   "--overcommit.",
			   target->name);
}

/* Each further rank may need as much again, and files on tmpfs count against the limit. */
static void fit_memory(json_t *advice, const struct planned_run *run, const struct target *target,
		       const struct prediction *prediction)
{
	double bytes = ADVISED("memory_bytes") * fmax(prediction->growth, 1);

	if (prediction->moves_into_memory)
		bytes += fmax(run->path.traffic[STORAGE_CACHED_WRITE], 0);
	if (!isnan(bytes))
		advise(advice, "memory_bytes",
		       MIB * fmin(ceil(bytes / MIB), floor(target->memory_bytes / MIB)));
}

json_t *relocation_advice(const struct outlook *outlook, const json_t *placement,
			  const json_t *fingerprint)
{
	const struct target *target = chosen_target(outlook, placement);
	const struct planned_run *run = outlook->runs.items;

	if (!target)
		return NULL;

	struct prediction prediction = outlook_predict(outlook, run, target, NULL);
	struct demand demand = demand_of(fingerprint, (double[RESOURCE_COUNT]){NAN, NAN, NAN});
	json_t *advice = advice_for(NULL, NULL, &demand, 1);
	double factor = either(prediction_high_s(&prediction) / run->path.wall_s, 1);

	json_object_set_new(advice, "target", json_text(target->name));
	json_object_del(advice, "saved");
	advise(advice, "time_limit_s", time_limit_s(demand, factor));
	fit_cpus(advice, target, prediction.growth);
	fit_memory(advice, run, target, &prediction);
	return advice;
}
