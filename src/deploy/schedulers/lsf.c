#include <string.h>

#include "base/text.h"
#include "base/tool.h"
#include "deploy/schedulers/scheduler.h"

/* A slot is a CPU, and memory is reserved for each host unless the site says otherwise. */
static void write_directives(const struct plan *plan, FILE *script)
{
	const struct layout *layout = &plan->layout;
	AUTO_FREE char *name = scheduler_job_name(plan);
	long long node_cpus = (long long)layout->slots * layout->slot_cpus;
	long minutes = plan->time_s > 0 ? ceil(plan->time_s / 60) : 0;

	scheduler_put(plan, script, "-J ", name);
	scheduler_put(plan, script, "-q ", scheduler_partition(plan));
	scheduler_put(plan, script, "-P ", json_text_at(plan->job->root, "resources.account"));
	fprintf(script, "#BSUB -n %lld\n", node_cpus * layout->nodes);
	if (!layout->is_loose)
		fprintf(script, "#BSUB -R \"span[ptile=%lld]\"\n", node_cpus);
	if (plan->gpus)
		fprintf(script, "#BSUB -gpu \"num=%d\"\n", plan->gpus);
	if (plan->memory_bytes > 0)
		fprintf(script, "#BSUB -R \"rusage[mem=%.0fMB/host]\"\n",
			scheduler_mebibytes(plan));
	if (minutes)
		fprintf(script, "#BSUB -W %ld:%02ld\n", minutes / 60, minutes % 60);
	scheduler_put(plan, script, "-oo ", scheduler_own_setting(plan, "log.output"));
	scheduler_put(plan, script, "-eo ", scheduler_own_setting(plan, "log.errors"));
	scheduler_put(plan, script, "-B", scheduler_mails_at(plan, "begin") ? "" : NULL);
	scheduler_put(plan, script, scheduler_mails_at(plan, "end") ? "-N" : "-Ne",
		      scheduler_mails_at(plan, "end") || scheduler_mails_at(plan, "fail") ? ""
											  : NULL);
	scheduler_put(plan, script, "-u ", scheduler_own_setting(plan, "mail.to"));
}

/* It reads directives only from its standard input. */
static char *submit(const struct submission *submission, struct error *error)
{
	char *words[] = {"bsub", submission->log ? "-oo" : NULL, (char *)submission->log, NULL};
	AUTO_FREE char *answer = NULL;

	return tool_run(&(struct tool){words, submission->folder, submission->script,
				       .answer = &answer},
			error)
		       ? scheduler_id_in(answer, ">\n", error)
		       : NULL;
}

static enum queue_state ask(const char *id)
{
	char *words[] = {"bjobs", "-noheader", "-o", "stat", (char *)id, NULL};
	AUTO_FREE char *answer = NULL;
	struct error error;

	if (!tool_run(&(struct tool){words, .answer = &answer}, &error))
		return strstr(error.cause, "is not found") ? QUEUE_GONE : QUEUE_SILENT;
	answer[strcspn(answer, " \n")] = '\0';
	if (text_is_in(answer, NAME_LIST("", "DONE", "EXIT")))
		return QUEUE_GONE;
	return text_is_in(answer, NAME_LIST("PEND", "PSUSP", "WAIT")) ? QUEUE_WAITING
								      : QUEUE_RUNNING;
}

static bool cancel(const char *id, struct error *error)
{
	AUTO_FREE char *answer = NULL;

	return tool_run(&(struct tool){(char *[]){"bkill", (char *)id, NULL}, .answer = &answer},
			error);
}

const struct scheduler lsf_scheduler = {"lsf",	"#BSUB", write_directives,
					submit, ask,	 .cancel = cancel};
