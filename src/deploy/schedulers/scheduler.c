#include "deploy/schedulers/scheduler.h"

#include <string.h>

#include "base/hash.h"
#include "deploy/files/job_file.h"
#include "host/schedulers/slurm.h"

/* Slurm takes UTF-8, and the others only ASCII. A digest stands for what had to be left out. */
char *scheduler_job_name(const struct plan *plan)
{
	const char *name = json_text_at(plan->job->root, "name");
	AUTO_FREE char *stem = run_stem(plan->job);
	AUTO_FREE char *fit = plan->scheduler == &slurm_scheduler ? alloc_string(basename(stem))
								  : job_file_slug(plan->job->root);
	size_t length = strlen(name);
	bool is_whole = strlen(fit) >= length;

	for (size_t i = 0; is_whole && i < length; i++)
		is_whole = fit[strlen(fit) - length + i] == (name[i] == ' ' ? '_' : name[i]);
	return is_whole
		       ? TAKE(fit)
		       : alloc_printf("%s-%06x", fit, (unsigned)(hash_name(0, name, length) >> 40));
}

const char *scheduler_partition(const struct plan *plan)
{
	return json_text_at(plan->partition, "name")
		       ?: json_text_at(plan->job->root, "resources.partition");
}

const char *scheduler_own_setting(const struct plan *plan, const char *key)
{
	return plan->purpose == PURPOSE_JOB ? json_text_at(plan->job->root, key) : NULL;
}

static bool mails_at(const struct plan *plan, const char *event)
{
	const json_t *events = json_at(plan->job->root, "mail.events");

	return scheduler_own_setting(plan, "mail.to") &&
	       (events ? document_list_has(events, event) : strcmp(event, "begin") != 0);
}

/* A CPU of Slurm's is a hardware thread, unless it is told to count cores, as the layout does. */
static bool counts_cores(const struct plan *plan)
{
	each_item (line, json_at(plan->partition, "directives"))
		if (slurm_option_counts_threads(json_string_value(line)))
			return false;
	return !((double)plan->layout.slots * plan->layout.slot_cpus > plan->target->cores);
}

void scheduler_write_directives(const struct plan *plan, FILE *script)
{
	AUTO_FREE char *name = scheduler_job_name(plan);
	struct batch_request request = {
		.name = name,
		.partition = scheduler_partition(plan),
		.account = json_text_at(plan->job->root, "resources.account"),
		.hosts = json_text_at(plan->job->root, "resources.hosts"),
		.nodes = plan->layout.nodes,
		.tasks_per_node = plan->layout.slots,
		.cpus_per_task = plan->layout.slot_cpus,
		.gpus_per_node = plan->gpus,
		.is_loose = plan->layout.is_loose,
		.counts_cores = counts_cores(plan),
		/* If either stage restarted, it would write beside the other. */
		.forbids_requeue = plan->stage.can_checkpoint || plan->stage.role == STAGE_COPY,
		.node_memory_bytes = plan->memory_bytes,
		.time_s = plan->time_s,
		.output = scheduler_own_setting(plan, "log.output"),
		.errors = scheduler_own_setting(plan, "log.errors"),
		.mail_to = scheduler_own_setting(plan, "mail.to"),
		.mails_at_begin = mails_at(plan, "begin"),
		.mails_at_end = mails_at(plan, "end"),
		.mails_at_failure = mails_at(plan, "fail"),
	};

	plan->scheduler->write_directives(&request, script);
}
