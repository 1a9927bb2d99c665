#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "host/schedulers/scheduler.h"

#define DIRECTIVE "#BSUB"

/* An LSF slot is one CPU. Memory is reserved for each host. */
static void write_directives(const struct batch_request *request, FILE *script)
{
	long long node_cpus = (long long)request->tasks_per_node * request->cpus_per_task;
	long minutes = request->time_s > 0 ? ceil(request->time_s / 60) : 0;

	scheduler_put(script, DIRECTIVE, "-J ", request->name);
	scheduler_put(script, DIRECTIVE, "-q ", request->partition);
	scheduler_put(script, DIRECTIVE, "-P ", request->account);
	fprintf(script, "#BSUB -n %lld\n", node_cpus * request->nodes);
	if (!request->scheduler_places_ranks)
		fprintf(script, "#BSUB -R \"span[ptile=%lld]\"\n", node_cpus);
	if (request->gpus_per_node)
		fprintf(script, "#BSUB -gpu \"num=%d\"\n", request->gpus_per_node);
	if (request->node_memory_bytes > 0)
		fprintf(script, "#BSUB -R \"rusage[mem=%.0fMB/host]\"\n",
			scheduler_mebibytes(request->node_memory_bytes));
	if (minutes)
		fprintf(script, "#BSUB -W %ld:%02ld\n", minutes / 60, minutes % 60);
	scheduler_put(script, DIRECTIVE, "-oo ", request->output);
	scheduler_put(script, DIRECTIVE, "-eo ", request->errors);
	if (request->mails_at_begin)
		fputs("#BSUB -B\n", script);
	if (request->mails_at_end || request->mails_at_failure)
		fputs(request->mails_at_end ? "#BSUB -N\n" : "#BSUB -Ne\n", script);
	scheduler_put(script, DIRECTIVE, "-u ", request->mail_to);
}

/* bsub reads directives only from its standard input. */
static char *submit(const struct submission *submission, struct error *error)
{
	char *command[] = {"bsub", submission->log ? "-oo" : NULL, (char *)submission->log, NULL};

	return scheduler_submit(command, submission->folder, submission->script, ">\n", error);
}

static enum queue_state state(const char *id)
{
	struct error error;
	AUTO_FREE char *output = scheduler_run(
		(char *[]){"bjobs", "-noheader", "-o", "stat", (char *)id, NULL}, &error);

	if (!output)
		return strstr(error.cause, "is not found") ? QUEUE_GONE : QUEUE_UNKNOWN;
	output[strcspn(output, " \n")] = '\0';
	if (text_is_in(output, NAME_LIST("", "DONE", "EXIT")))
		return QUEUE_GONE;
	return text_is_in(output, NAME_LIST("PEND", "PSUSP", "WAIT")) ? QUEUE_WAITING
								      : QUEUE_RUNNING;
}

static bool cancel(const char *id, struct error *error)
{
	return scheduler_call((char *[]){"bkill", (char *)id, NULL}, error);
}

/* The elements of an array share one id, but each is a job. Other jobs have the index 0. */
static void read_job(struct batch_job *job, const struct words *environment)
{
	const char *id = words_variable(environment, "LSB_JOBID");
	double index = scheduler_number(environment, "LSB_JOBINDEX");

	job->job_cpus = scheduler_number(environment, "LSB_DJOB_NUMPROC");
	if (!(index > 0))
		return;
	free(job->job_id);
	job->job_id = alloc_printf("%s[%.0f]", id, index);
	job->array_id = alloc_printf("%s_%.0f", id, index);
}

const struct scheduler lsf_scheduler = {
	.name = "lsf",
	.directive = DIRECTIVE,
	.write_directives = write_directives,
	.submit = submit,
	.state = state,
	.cancel = cancel,
	.id_variable = "LSB_JOBID",
	.name_variable = "LSB_JOBNAME",
	.partition_variable = "LSB_QUEUE",
	.read_job = read_job,
};
