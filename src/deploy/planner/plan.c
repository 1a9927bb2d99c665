#include "deploy/planner/plan.h"

#include <string.h>

#include "base/log.h"

void plan_replace_reason(char **reason, char *text)
{
	free(*reason);
	*reason = text;
}

bool plan_note_excess(struct plan_notes *notes, double needed, double available)
{
	if (needed > available)
		notes->shortfall += 1 - available / needed;
	return needed > available;
}

void plan_print_warnings(const struct plan *plan)
{
	array_each (unmet, &plan->notes.unmet)
		log_warning("%s", *unmet);
	array_each (warning, &plan->notes.warnings)
		log_warning("%s", *warning);
}

void plan_free(struct plan *plan)
{
	free(plan->container.image);
	variables_free(&plan->remedies.applied);
	variables_free(&plan->remedies.dropped);
	free(plan->prediction.from);
	schema_clear(run_reasons_schema(), &plan->notes.reasons);
	text_list_free(&plan->notes.unmet);
	text_list_free(&plan->notes.warnings);
	*plan = (struct plan){0};
}

static const char *image_of(const struct plan *plan)
{
	return plan->container.image ?: plan->request.job->dockerfile;
}

/* Null instead of false, so that run.json omits the key. */
static struct flag flag_if_true(bool value)
{
	return value ? flag_of(true) : (struct flag){0};
}

struct run_record plan_record(const struct plan *plan, const struct workload *workload)
{
	const struct plan_layout *layout = &plan->layout;
	const struct runtime *runtime = plan->container.runtime;
	const struct job_file *job = plan->request.job;
	struct run_record record = {
		.schema = RUN_SCHEMA,
		.name = alloc_string(job->name),
		.work = job_workload_key(job),
		.purpose = plan->request.purpose,
		.scheduler = scheduler_kind_named(plan->scheduler->name),
		.partition = alloc_string(plan->partition->machine->name),
		.nodes = layout->scheduler_places_ranks ? NAN : layout->nodes,
		.ranks = layout->ranks,
		.threads = layout->threads,
		.cpus = layout->nodes * layout_node_cpus(layout),
		.binding = plan->binding.rank_binding,
		.runtime = runtime ? alloc_string(runtime->name) : NULL,
		.image = alloc_string(image_of(plan)),
		.storage = plan->storage ? alloc_string(plan->storage->class) : NULL,
		.memory_bytes = plan->limits.memory_bytes,
		.time_limit_s = plan->limits.time_s,
		.cutoff_s = plan->limits.cutoff_s,
		.has_open_threads = flag_if_true(layout->uses_all_cpus),
		.stage = RUN_SINGLE_STAGE, /* two_stage.c overrides this */
		.job_file = run_job_file(job),
	};

	schema_copy(run_prediction_schema(), &record.prediction, &plan->prediction);
	schema_copy(run_reasons_schema(), &record.reasons, &plan->notes.reasons);
	variables_update(&record.parameters, &job->parameters);
	variables_update(&record.advice, &plan->remedies.applied);
	variables_update(&record.dropped_advice, &plan->remedies.dropped);
	array_each (step, &job->steps)
		array_push(&record.step_names,
			   {alloc_string(step->name
						 ?: step->run.count ? *step->run.items
								    : NULL)});
	if (workload)
		record.digests = workload_digests(
			workload, plan->container.image,
			runtime && !runtime_pulls_images(runtime) ? plan_builder(plan) : NULL);
	schema_normalize(run_record_schema(), &record);
	return record;
}

bool plan_has_same_image_name(const struct plan *plan, const struct earlier_run *past)
{
	return !strcmp(image_of(plan) ?: "", past->run.record.image ?: "");
}

bool plan_has_step(const struct plan *plan,
		   bool (*matches)(const struct plan *plan, const struct job_step *step))
{
	array_each (step, &plan->request.job->steps)
		if (matches(plan, step))
			return true;
	return false;
}

const char *plan_builder(const struct plan *plan)
{
	enum image_builder builder = plan->partition->builder;

	if (!runtime_uses_image_files(plan->container.runtime))
		return plan->container.runtime->program;
	return image_builder_names[builder == BUILDER_UNSET ? BUILDER_PODMAN : builder];
}

bool has_queue(const struct scheduler *scheduler)
{
	return scheduler->write_directives;
}

bool launches_with_srun(const struct scheduler *scheduler, const struct site_partition *partition)
{
	return scheduler == &slurm_scheduler &&
	       !strcmp(basename(partition->mpi.launcher ?: "srun"), "srun");
}

double layout_node_cpus(const struct plan_layout *layout)
{
	return (double)layout->tasks_per_node * layout->cpus_per_task;
}

/* A step's ranks and threads are NAN unless the job file sets them. */
int layout_step_ranks(const struct plan_layout *layout, const struct job_step *step)
{
	return step->mpi.is_true ? either(step->ranks, layout->ranks) : 1;
}

int layout_step_threads(const struct plan_layout *layout, const struct job_step *step)
{
	return either(step->threads, layout->threads);
}

bool layout_step_uses_all_cpus(const struct plan_layout *layout, const struct job_step *step)
{
	return layout->uses_all_cpus && isnan(step->threads);
}
