/*
 * Each run's record has what was applied and what was dropped so far. So the newest run is enough
 * to carry both on, after the finding has gone and the run that raised it has left the history.
 */
#include "deploy/planner/remedies.h"

#include <string.h>

#include "base/quantity.h"
#include "plan/remedy.h"

#define SLOWER 1.05
#define THREADS "OMP_NUM_THREADS"
#define HEAP_OPTIONS NAME_LIST("-Xmx", "MaxHeapSize", "MaxRAMPercentage", "old-space-size")

static bool has_setting(const variable_list *list, const char *name, const char *value)
{
	return value && text_is_in(variables_get(list, name), NAME_LIST(value));
}

static bool job_mentions(const struct job_file *job, const char *const texts[])
{
	array_each (step, &job->steps) {
		if (text_has_any(step->shell, texts))
			return true;
		array_each (word, &step->run)
			if (text_has_any(*word, texts))
				return true;
	}
	array_each (variable, &job->environment)
		if (text_has_any(variable->value, texts))
			return true;
	array_each (variable, &job->parameters)
		if (text_has_any(variable->value, texts))
			return true;
	return false;
}

bool remedy_replaces_options(const struct job_file *job, const char *name)
{
	return variables_get(&job->parameters, name) ||
	       (!remedy_is_thread_count(name) &&
		(variables_get(&job->environment, name) || getenv(name)));
}

static bool job_sets_threads(const struct job_file *job)
{
	array_each (step, &job->steps)
		if (step->threads > 0)
			return true;
	return job->resources.threads > 0 || variables_get(&job->environment, THREADS) ||
	       variables_get(&job->parameters, THREADS);
}

static bool is_set_by_job(const struct job_file *job, const char *name, const char *value)
{
	AUTO_FREE char *assignment = alloc_printf("%s=", name);

	return variables_get(&job->environment, name) || remedy_replaces_options(job, name) ||
	       job_mentions(job, NAME_LIST(assignment)) ||
	       (remedy_is_thread_count(name) && job_sets_threads(job)) ||
	       (remedy_memory_bytes(name, value) > 0 && job_mentions(job, HEAP_OPTIONS));
}

/* A thread count holds only for the CPUs that the run had, and a heap must fit. */
static bool suits(const struct plan_candidate *on, const struct plan_layout *layout,
		  const char *name, const char *value)
{
	const struct earlier_run *last = on->request->history->runs.items;
	double cpus = layout->nodes * layout_node_cpus(layout);

	if (remedy_is_thread_count(name))
		return last->ranks == layout->ranks && cpus <= last->run.record.cpus &&
		       quantity_count(value) <= layout->cpus_per_task;
	return !(remedy_memory_bytes(name, value) * layout->tasks_per_node >
		 fmin(on->job->resources.memory, on->target->memory.bytes));
}

/* The quickest runs are compared, because a disturbance only ever slows a run. */
static bool did_harm(const struct history *history, const struct job_variable *remedy)
{
	const struct earlier_run *last = history->runs.items;
	double with_s = INFINITY, without_s = INFINITY;

	if (last->run.record.purpose != PURPOSE_JOB || last->run.has_moved || !last->run.has_ended)
		return false;
	array_each (past, &history->runs) {
		double *quickest_s =
			has_setting(&past->run.record.advice, remedy->name, remedy->value)
				? &with_s
				: &without_s;

		if (past->is_complete && past->ranks == last->ranks &&
		    !strcmp(past->partition, last->partition))
			*quickest_s = fmin(*quickest_s, past->wall_s);
	}
	return with_s > SLOWER * without_s;
}

static char *describe(const variable_list *variables)
{
	char *text = alloc_string("");

	array_each (variable, variables) {
		AUTO_FREE char *before = text, *value = text_shell_word(variable->value);

		text = alloc_printf("%s%s%s=%s", before, *before ? " " : "", variable->name, value);
	}
	return text;
}

/* Sorts what the last run had. The records are files in the user's folder, so they are checked too.
 */
static void carry_on(const struct history *history, variable_list *kept, variable_list *dropped)
{
	const struct run_record *last = &history->runs.items->run.record;

	array_each (remedy, &last->dropped_advice)
		if (remedy_is_safe(remedy->name, remedy->value))
			variables_set(dropped, remedy->name, remedy->value);
	array_each (remedy, &last->advice)
		if (remedy_is_safe(remedy->name, remedy->value))
			variables_set(did_harm(history, remedy) ? dropped : kept, remedy->name,
				      remedy->value);
}

/* Only one finding's change is new in a run, so that the run shows whether it helped. */
static const struct fingerprint_finding *add_advised(const struct plan_candidate *on,
						     const struct plan_layout *layout,
						     const variable_list *dropped,
						     variable_list *wanted)
{
	array_each (finding, &on->request->history->runs.items->fingerprint->findings) {
		bool is_new = false;

		if (!remedy_is_offered(finding))
			continue;
		array_each (variable, &finding->change.environment) {
			if (variables_get(dropped, variable->name) ||
			    has_setting(wanted, variable->name, variable->value) ||
			    is_set_by_job(on->job, variable->name, variable->value) ||
			    !suits(on, layout, variable->name, variable->value))
				continue;
			variables_set(wanted, variable->name, variable->value);
			is_new = true;
		}
		if (is_new)
			return finding;
	}
	return NULL;
}

struct plan_remedies choose_remedies(const struct plan_candidate *on,
				     const struct plan_container *container,
				     const struct plan_layout *layout, struct plan_notes *notes)
{
	const struct history *history = on->request->history;
	struct plan_remedies remedies = {0};
	AUTO_VARIABLES variable_list wanted = {0};

	/* A restored process keeps the environment that it had. */
	if (!history->runs.count || on->request->stage.role == STAGE_RESTORED)
		return remedies;
	carry_on(history, &wanted, &remedies.dropped);

	const struct fingerprint_finding *finding =
		add_advised(on, layout, &remedies.dropped, &wanted);

	array_each (remedy, &wanted)
		if (!is_set_by_job(on->job, remedy->name, remedy->value) &&
		    suits(on, layout, remedy->name, remedy->value) &&
		    !(container->entry &&
		      variables_get(&container->entry->environment, remedy->name)))
			variables_add(&remedies.applied, remedy->name, remedy->value);

	AUTO_FREE char *applied = describe(&remedies.applied),
		       *dropped = describe(&remedies.dropped);

	if (*applied && finding)
		plan_set_reason(notes, Advice, "%s, since %s had the finding %s", applied,
				history->runs.items->name, finding->id ?: "");
	else if (*applied)
		plan_set_reason(notes, Advice, "%s, as in %s", applied, history->runs.items->name);
	if (*dropped)
		plan_set_reason(notes, Dropped, "%s, with which the job was slower or failed",
				dropped);
	return remedies;
}

struct plan_layout layout_with_remedies(struct plan_layout layout,
					const struct plan_remedies *remedies,
					struct plan_notes *notes)
{
	const char *threads = variables_get(&remedies->applied, THREADS);

	if (!threads)
		return layout;
	if (layout.threads != quantity_count(threads) || layout.uses_all_cpus)
		plan_set_reason(notes, Threads, "%s, as advised", threads);
	layout.threads = quantity_count(threads);
	layout.uses_all_cpus = false;
	return layout;
}

bool remedies_follow(const struct plan_remedies *remedies,
		     const struct fingerprint_finding *finding)
{
	if (!remedy_is_offered(finding))
		return false;
	array_each (variable, &finding->change.environment)
		if (!has_setting(&remedies->applied, variable->name, variable->value))
			return false;
	return true;
}
