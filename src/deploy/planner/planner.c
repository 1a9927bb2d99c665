#include "deploy/planner/planner.h"

#include <string.h>

#include "base/units.h"
#include "deploy/planner/binding.h"
#include "deploy/planner/image.h"
#include "deploy/planner/layout.h"
#include "deploy/planner/limits.h"
#include "deploy/planner/placement.h"
#include "deploy/planner/remedies.h"
#include "deploy/planner/storage.h"
#include "deploy/scan/launcher_call.h"

static const struct scheduler *choose_scheduler(const struct plan_request *request,
						const struct site_partition *partition,
						struct plan_notes *notes)
{
	enum scheduler_kind asked = request->job->resources.scheduler;
	bool is_forced = request->forced_scheduler != SCHEDULER_UNSET;
	enum scheduler_kind kind = is_forced ? request->forced_scheduler : partition->scheduler;

	/* Torque is a kind of PBS, but has its own directives. */
	if (kind == SCHEDULER_PBS &&
	    (request->site->document.path ? partition->scheduler : asked) == SCHEDULER_TORQUE)
		kind = SCHEDULER_TORQUE;
	if (asked != SCHEDULER_UNSET && asked != kind)
		text_list_printf(is_forced ? &notes->warnings : &notes->unmet,
				 "the job asks for %s, and the script is for %s",
				 scheduler_kind_names[asked], scheduler_kind_names[kind]);
	return scheduler_of_kind(kind);
}

static struct plan draft_on(const struct plan_request *request, const struct earlier_run *baseline,
			    const struct site_partition *partition)
{
	const struct job_resources *resources = &request->job->resources;
	struct plan plan = {*request, baseline, .partition = partition};
	struct plan_notes *notes = &plan.notes;

	if (resources->site && strcasecmp(resources->site, request->site->name ?: "") != 0)
		text_list_printf(&notes->warnings,
				 "the job is written for the site '%s', but this site is %s",
				 resources->site, request->site->name ?: "not named");
	plan.scheduler = choose_scheduler(request, partition, notes);
	if (!has_queue(plan.scheduler) && !partition->name && resources->partition)
		text_list_add(&notes->warnings, "the job names a partition, but no site file lists "
						"one, so it runs on this machine");

	const struct plan_candidate on = {request,   request->job,	 baseline,
					  partition, partition->machine, plan.scheduler};

	plan.limits = requested_limits(&on, notes);
	plan.container = choose_container(&on, plan.limits.gpus, notes);
	plan.layout = choose_layout(&on, notes);
	plan.remedies = choose_remedies(&on, &plan.container, &plan.layout, notes);
	plan.layout = layout_with_remedies(plan.layout, &plan.remedies, notes);
	plan.binding = choose_binding(&on, &plan.layout, notes);
	plan.storage = choose_storage(&on, &plan.layout, notes);
	schema_init(run_prediction_schema(), &plan.prediction);
	return plan;
}

static bool may_use(const struct plan_request *request, const struct site_partition *partition)
{
	const char *asked = request->job->resources.partition, *name = partition->name;

	if (asked || !name)
		return !name || !strcmp(asked, name);
	return request->site->partitions.count == 1 ||
	       (!partition->profiling.is_true &&
		strcmp(name, request->stage.profiling_partition ?: "") != 0);
}

static bool refuse_partition(const struct plan_request *request, struct error *error)
{
	const struct job_file *job = request->job;
	const struct site *site = request->site;
	const char *asked = job->resources.partition, *nearest = NULL;

	if (!asked) {
		document_fail(&site->document, 0, error, "every partition is for profiling");
		return error_remedy(error, "Name one as the job's `resources.partition`.");
	}
	array_each (partition, &site->partitions)
		if (!nearest ||
		    text_distance(asked, partition->name) < text_distance(asked, nearest))
			nearest = partition->name;

	/* A first stage or a trial may have a partition that is not the one on that line. */
	bool is_own = !strcmp(asked, job->source->original->resources.partition ?: "");

	job_fail(job, is_own ? job_line(job, resources.partition) : 0, error,
		 "%s has no partition '%s'", site->document.path, asked);
	return error_remedy(
		error, "The nearest name is '%s'. Leave the key out to let whorl choose.", nearest);
}

/* A user may never open a run's report, so the plan repeats what it cannot fix by itself. */
static void explain_history(const struct plan *plan, struct plan_notes *notes)
{
	const struct history *history = plan->request.history;
	const struct earlier_run *last = history->runs.items;

	if (!plan->baseline && history->change)
		plan_set_reason(notes, History, "%s is not used, since %s", history->changed_run,
				history->change);
	if (!history->runs.count)
		return;
	array_each (finding, &last->fingerprint->findings) {
		if (!(finding->cost_s >= EXPENSIVE_SHARE * last->wall_s) ||
		    remedies_follow(&plan->remedies, finding))
			continue;
		plan_set_reason(notes, Finding, "%s cost %s %s. %s", finding->id, last->name,
				SECONDS_TEXT(finding->cost_s), finding->advice ?: "");
		break;
	}
}

bool plan_make(struct plan *plan, const struct plan_request *request, struct error *error)
{
	const struct earlier_run *baseline = history_baseline(request->history, request->job);
	ARRAY(struct plan) drafts = {0};

	*plan = (struct plan){0};
	if (!launcher_check_steps(request->job, error))
		return false;
	array_each (partition, &request->site->partitions)
		if (may_use(request, partition))
			array_push(&drafts, draft_on(request, baseline, partition));
	if (!drafts.count)
		return refuse_partition(request, error);

	struct plan *chosen = choose_partition(drafts.items, drafts.count, error);

	if (chosen) {
		*plan = *chosen;
		*chosen = (struct plan){0};
		plan->limits = choose_limits(plan, &plan->notes);
		explain_history(plan, &plan->notes);
	}
	array_each (draft, &drafts)
		plan_free(draft);
	array_free(&drafts);
	return chosen;
}
