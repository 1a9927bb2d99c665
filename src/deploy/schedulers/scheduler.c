#include "deploy/schedulers/scheduler.h"

#include <string.h>

#include "base/hash.h"
#include "deploy/files/job_file.h"

static const struct scheduler *const schedulers[] = {
	&slurm_scheduler, &pbs_scheduler, &torque_scheduler, &lsf_scheduler, &local_scheduler};

const struct scheduler *scheduler_named(const char *name)
{
	for (size_t i = 0; name && i < COUNT_OF(schedulers); i++)
		if (!strcasecmp(schedulers[i]->name, name))
			return schedulers[i];
	return NULL;
}

void scheduler_put(const struct plan *plan, FILE *script, const char *before, const char *value)
{
	if (value)
		fprintf(script, "%s %s%s\n", plan->scheduler->directive, before, value);
}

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

bool scheduler_mails_at(const struct plan *plan, const char *event)
{
	const json_t *events = json_at(plan->job->root, "mail.events");

	return scheduler_own_setting(plan, "mail.to") &&
	       (events ? document_list_has(events, event) : strcmp(event, "begin") != 0);
}

const char *scheduler_time(const struct plan *plan)
{
	static char text[32];
	long total = plan->time_s > 0 ? ceil(plan->time_s) : 0;

	snprintf(text, sizeof(text), "%ld:%02ld:%02ld", total / 3600, total / 60 % 60, total % 60);
	return total ? text : NULL;
}

double scheduler_mebibytes(const struct plan *plan)
{
	return ceil(plan->memory_bytes / (1 << 20));
}

/* A site's filter may print remarks first. */
char *scheduler_id_in(const char *answer, const char *ends, struct error *error)
{
	const char *id = NULL;

	for (const char *line = answer; line; line = strchr(line + !!*line, '\n')) {
		const char *start = line + strspn(line, "\n");

		start += strncmp(start, "Job <", strlen("Job <")) ? 0 : strlen("Job <");
		id = *start >= '0' && *start <= '9' ? start : id;
	}
	if (id)
		return alloc_copy(id, strcspn(id, ends));
	error_set(error, "the scheduler gave the job no id: %.200s", answer);
	error_remedy(error, "Look in its queue before you submit again.");
	return NULL;
}
