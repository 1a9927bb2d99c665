#include "deploy/script/directives.h"

#include <string.h>

#include "base/hash.h"
#include "host/schedulers/slurm.h"

/* Slurm accepts UTF-8, and the others only ASCII. A hash keeps names apart that lost characters. */
static char *job_name(const struct plan *plan)
{
	const struct job_file *job = plan->request.job;
	AUTO_FREE char *stem = run_stem(job);
	AUTO_FREE char *safe =
		plan->scheduler == &slurm_scheduler ? alloc_string(basename(stem)) : job_slug(job);
	size_t length = strlen(job->name);
	bool is_intact = strlen(safe) >= length;

	for (size_t i = 0; is_intact && i < length; i++)
		is_intact = safe[strlen(safe) - length + i] ==
			    (job->name[i] == ' ' ? '_' : job->name[i]);
	return is_intact ? TAKE(safe)
			 : alloc_printf("%s-%06x", safe,
					(unsigned)(hash_name(0, job->name, length) >> 40));
}

struct job_log directives_log(const struct plan *plan)
{
	return plan->request.purpose == PURPOSE_JOB && has_queue(plan->scheduler)
		       ? plan->request.job->log
		       : (struct job_log){0};
}

static bool mails_at(const struct job_mail *mail, enum mail_event event)
{
	array_each (wanted, &mail->events)
		if (*wanted == event)
			return true;
	return !mail->events.items && event != MAIL_BEGIN;
}

/* The layout counts cores, but Slurm counts hardware threads unless it is told otherwise. */
static bool counts_cores(const struct plan *plan)
{
	array_each (line, &plan->partition->directives)
		if (slurm_option_counts_threads(*line))
			return false;
	return !(layout_node_cpus(&plan->layout) > plan->partition->machine->cores);
}

void directives_write(const struct plan *plan, FILE *script)
{
	const struct job_file *job = plan->request.job;
	const char *mail_to = plan->request.purpose == PURPOSE_JOB ? job->mail.to : NULL;
	AUTO_FREE char *name = job_name(plan);
	struct batch_request request = {
		.name = name,
		.partition = plan->partition->name ?: job->resources.partition,
		.account = job->resources.account,
		.hosts = job->resources.hosts,
		.nodes = plan->layout.nodes,
		.tasks_per_node = plan->layout.tasks_per_node,
		.cpus_per_task = plan->layout.cpus_per_task,
		.gpus_per_node = plan->limits.gpus,
		.scheduler_places_ranks = plan->layout.scheduler_places_ranks,
		.counts_cores = counts_cores(plan),
		/* If either stage restarted, it would write at the same time as the other. */
		.forbids_requeue =
			plan->can_checkpoint || plan->request.stage.role == STAGE_RESTORED,
		.node_memory_bytes = plan->limits.memory_bytes,
		.time_s = plan->limits.time_s,
		.output = directives_log(plan).output,
		.errors = directives_log(plan).errors,
		.mail_to = mail_to,
		.mails_at_begin = mail_to && mails_at(&job->mail, MAIL_BEGIN),
		.mails_at_end = mail_to && mails_at(&job->mail, MAIL_END),
		.mails_at_failure = mail_to && mails_at(&job->mail, MAIL_FAIL),
	};

	plan->scheduler->write_directives(&request, script);
	array_each (line, &plan->partition->directives)
		fprintf(script, "%s %s\n", plan->scheduler->directive, *line);
}
