#include <stdarg.h>
#include <string.h>

#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "deploy/choices/parts.h"
#include "deploy/files/job_file.h"
#include "deploy/schedulers/scheduler.h"
#include "host/runtimes/table.h"

#define LONGEST_REASON 1024

static json_t *sentence(const char *format, va_list arguments)
{
	char text[LONGEST_REASON];

	vsnprintf(text, sizeof(text), format, arguments);
	return json_text(text);
}

void plan_explain(struct plan *plan, const char *topic, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	json_object_set_new(plan->reasons, topic, sentence(format, arguments));
	va_end(arguments);
}

void plan_note(json_t *list, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	json_array_append_new(list, sentence(format, arguments));
	va_end(arguments);
}

static void choose_scheduler(struct plan *plan)
{
	const char *asked = json_text_at(plan->job->root, "resources.scheduler"),
		   *own = json_text_at(plan->partition, "scheduler");
	const char *name = plan->forced_scheduler ?: own;

	/* Torque is a PBS, with directives of its own. */
	if (!strcmp(name, "pbs") && !strcmp(plan->site->document.path ? own : asked ?: "", "torque"))
		name = "torque";
	plan->scheduler = scheduler_named(name);
	if (asked && strcmp(asked, name) != 0)
		plan_note(plan->forced_scheduler ? plan->warnings : plan->lacks,
			  "the job asks for %s, and the script is for %s", asked, name);
}

static void draft(struct plan *plan, size_t index)
{
	const char *site = json_text_at(plan->job->root, "resources.site"),
		   *own = json_text_at(plan->site->document.root, "name");

	plan->partition = json_array_get(plan->site->partitions, index);
	plan->target = &plan->site->targets.items[index];
	plan->reasons = json_pack("{s:n}", "Partition");
	plan->warnings = json_array();
	plan->lacks = json_array();
	if (site && strcasecmp(site, own ?: "") != 0)
		plan_note(plan->warnings, "the job is meant for the site '%s', and this one is %s",
			  site, own ?: "not named");
	choose_scheduler(plan);
	if (!plan->scheduler->write_directives && !json_at(plan->partition, "name") &&
	    json_at(plan->job->root, "resources.partition"))
		plan_note(plan->warnings, "the job names a partition, but no site file has one, so "
					  "it runs on this machine");
	take_stated_limits(plan);
	choose_image(plan);
	choose_layout(plan);
	choose_storage(plan);
}

static bool is_open_to_job(const struct plan *plan, const json_t *partition)
{
	const char *asked = json_text_at(plan->job->root, "resources.partition"),
		   *name = json_text_at(partition, "name");

	if (asked || !name)
		return !name || !strcmp(asked, name);
	return json_array_size(plan->site->partitions) == 1 ||
	       (!document_flag(partition, "profiling") &&
		strcmp(name, plan->stage.profiling_partition ?: "") != 0);
}

static bool refuse_partition(const struct plan *plan, struct error *error)
{
	const json_t *asked = json_at(plan->job->root, "resources.partition");
	const char *nearest = NULL;

	if (!asked) {
		document_refuse(&plan->site->document, NULL, error,
				"every partition is for profiling");
		return error_remedy(error, "Name one in the job's `resources`.");
	}
	each_item (partition, plan->site->partitions) {
		const char *name = json_text_at(partition, "name");

		if (!nearest || text_distance(json_string_value(asked), name) <
					text_distance(json_string_value(asked), nearest))
			nearest = name;
	}
	document_refuse(plan->job, asked, error, "%s has no partition '%s'",
			plan->site->document.path, json_string_value(asked));
	return error_remedy(error, "The nearest is '%s'. Leave the key out to have whorl choose.",
			    nearest);
}

/* What a plan cannot put right is left to the user, who may never open the run's report. */
static void explain_history(struct plan *plan)
{
	const struct earlier_run *last = plan->history->runs.items;

	if (!plan->base && plan->history->change)
		plan_explain(plan, "History", "nothing is taken from %s, since %s",
			     plan->history->other_run, plan->history->change);
	if (!plan->history->runs.count)
		return;
	each_item (finding, json_at(last->fingerprint, "findings")) {
		if (!(json_number_at(finding, "cost_s") >= COSTLY_SHARE * last->wall_s))
			continue;
		plan_explain(plan, "Finding", "%s cost %s %s. %s", json_text_at(finding, "id"),
			     last->name, SECONDS_TEXT(json_number_at(finding, "cost_s")),
			     json_text_at(finding, "advice") ?: "");
		break;
	}
}

bool plan_make(struct plan *plan, struct error *error)
{
	ARRAY(struct plan) drafts = {0};

	if (!scheduler_check_steps(plan->job, error))
		return false;
	plan->base = history_base(plan->history, plan->job->root);
	each_item (partition, plan->site->partitions)
		if (is_open_to_job(plan, partition))
			draft(array_push(&drafts, *plan), partition_index);

	struct plan *chosen =
		drafts.count ? choose_partition(drafts.items, drafts.count, error) : NULL;

	if (!drafts.count)
		refuse_partition(plan, error);
	array_each (other, &drafts)
		if (other != chosen)
			plan_free(other);
	if (chosen) {
		*plan = *chosen;
		choose_limits(plan);
		explain_history(plan);
	}
	array_free(&drafts);
	return chosen;
}

json_t *plan_content(const struct plan *plan, const struct work *work)
{
	const struct runtime *runtime = plan->runtime;

	return work_record(work, plan->image,
			   !runtime || runtime->write_pull ? NULL
			   : runtime->suffix ? json_text_at(plan->partition, "builder") ?: "podman"
					     : runtime->program);
}

json_t *plan_record(const struct plan *plan)
{
	static const char *const purposes[] = {"job", "pilot", "trial"};
	const struct layout *layout = &plan->layout;
	const json_t *job = plan->job->root;
	AUTO_FREE char *work = job_file_work_key(job);
	json_t *steps = json_array();

	each_item (step, json_at(job, "steps"))
		json_array_append(steps, json_at(step, "name") ?: json_array_get(json_at(step, "run"), 0) ?: json_null());
	return json_pack("{s:i, s:O, s:s, s:s, s:o, s:s, s:s, s:o, s:i, s:i, s:o, s:s, s:o, s:o, "
			 "s:o, s:o, s:o, s:o, s:O?, s:O, s:o*, s:o*}",
			 "schema", RUN_SCHEMA, "name", json_at(job, "name"), "work", work,
			 "purpose", purposes[plan->purpose], "steps", steps, "scheduler",
			 plan->scheduler->name, "partition", plan->target->name, "nodes",
			 json_count(layout->is_loose ? NAN : layout->nodes), "ranks", layout->ranks,
			 "threads", layout->threads, "cpus",
			 json_count((double)layout->nodes * layout->slots * layout->slot_cpus),
			 "binding", layout->binding, "runtime",
			 json_text(plan->runtime ? plan->runtime->name : NULL), "image",
			 json_text(plan->image ?: json_text_at(job, "dockerfile")), "storage",
			 json_text(json_text_at(plan->storage, "class")), "memory_bytes",
			 json_count(plan->memory_bytes), "time_limit_s", json_figure(plan->time_s),
			 "cutoff_s", json_figure(plan->cutoff_s), "prediction", plan->prediction,
			 "reasons", plan->reasons, "content",
			 plan->history->work.job ? plan_content(plan, &plan->history->work) : NULL,
			 "has_open_threads", layout->has_open_threads ? json_true() : NULL);
}

bool plan_has_image_of(const struct plan *plan, const struct earlier_run *past)
{
	return !strcmp(plan->image ?: json_text_at(plan->job->root, "dockerfile") ?: "",
		       json_text_at(past->run.record, "image") ?: "");
}

void plan_print_warnings(const struct plan *plan)
{
	each_item (lack, plan->lacks)
		log_warning("%s", json_string_value(lack));
	each_item (warning, plan->warnings)
		log_warning("%s", json_string_value(warning));
}

void plan_free(struct plan *plan)
{
	free(plan->image);
	json_decref(plan->prediction);
	json_decref(plan->reasons);
	json_decref(plan->warnings);
	json_decref(plan->lacks);
}

const char *plan_mpi_library(const struct plan *plan)
{
	const char *image = json_text_at(plan->entry, "mpi.library"),
		   *site = json_text_at(plan->partition, "mpi.library");

	/* srun speaks to the image's library, and mpirun is the site's. */
	return (scheduler_uses_srun(plan) ? image ?: site : site) ?: "";
}
