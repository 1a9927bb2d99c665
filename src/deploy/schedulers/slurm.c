#include <string.h>

#include "base/text.h"
#include "base/tool.h"
#include "deploy/schedulers/scheduler.h"
#include "host/slurm_options.h"

static void write_mail(const struct plan *plan, FILE *script)
{
	AUTO_FREE char *types =
		alloc_printf("%s%s%s", scheduler_mails_at(plan, "begin") ? ",BEGIN" : "",
			     scheduler_mails_at(plan, "end") ? ",END" : "",
			     scheduler_mails_at(plan, "fail") ? ",FAIL" : "");

	scheduler_put(plan, script, "--mail-type=", *types ? types + 1 : NULL);
	scheduler_put(plan, script, "--mail-user=", scheduler_own_setting(plan, "mail.to"));
}

/* A CPU of Slurm's is a hardware thread, unless it is told to count cores, as the layout does. */
static bool counts_cores(const struct plan *plan)
{
	each_item (line, json_at(plan->partition, "directives"))
		if (slurm_option_counts_threads(json_string_value(line)))
			return false;
	return !((double)plan->layout.slots * plan->layout.slot_cpus > plan->target->cores);
}

static void write_directives(const struct plan *plan, FILE *script)
{
	const struct layout *layout = &plan->layout;
	AUTO_FREE char *name = scheduler_job_name(plan);

	scheduler_put(plan, script, "--job-name=", name);
	scheduler_put(plan, script, "--partition=", scheduler_partition(plan));
	scheduler_put(plan, script,
		      "--account=", json_text_at(plan->job->root, "resources.account"));
	scheduler_put(plan, script,
		      "--nodelist=", json_text_at(plan->job->root, "resources.hosts"));
	if (layout->is_loose)
		fprintf(script, "#SBATCH --ntasks=%d\n", layout->nodes);
	else
		fprintf(script, "#SBATCH --nodes=%d\n#SBATCH --ntasks-per-node=%d\n", layout->nodes,
			layout->slots);
	fprintf(script, "#SBATCH --cpus-per-task=%d\n", layout->slot_cpus);
	scheduler_put(plan, script, "--threads-per-core=", counts_cores(plan) ? "1" : NULL);
	if (plan->gpus)
		fprintf(script, "#SBATCH --gres=gpu:%d\n", plan->gpus);
	if (plan->memory_bytes > 0)
		fprintf(script, "#SBATCH --mem=%.0fM\n", scheduler_mebibytes(plan));
	scheduler_put(plan, script, "--time=", scheduler_time(plan));
	scheduler_put(plan, script, "--output=", scheduler_own_setting(plan, "log.output"));
	scheduler_put(plan, script, "--error=", scheduler_own_setting(plan, "log.errors"));
	/* Run again from its top, either would write beside the other. */
	scheduler_put(plan, script, "--no-requeue",
		      plan->stage.can_checkpoint || plan->stage.role == STAGE_COPY ? "" : NULL);
	write_mail(plan, script);
}

static char *submit(const struct submission *submission, struct error *error)
{
	char *with_log[] = {"sbatch",
			    "--parsable",
			    "--output",
			    (char *)submission->log,
			    (char *)submission->script,
			    NULL};
	char *plain[] = {"sbatch", "--parsable", (char *)submission->script, NULL};
	AUTO_FREE char *answer = NULL;

	return tool_run(&(struct tool){submission->log ? with_log : plain, submission->folder,
				       .answer = &answer},
			error)
		       ? scheduler_id_in(answer, ";\n", error)
		       : NULL;
}

/* Asked for an id alone, it lists only jobs that wait, run or are ending. */
static enum queue_state ask(const char *id)
{
	char *words[] = {"squeue", "--noheader", "--format=%T", "--jobs", (char *)id, NULL};
	AUTO_FREE char *answer = NULL;
	struct error error;

	if (!tool_run(&(struct tool){words, .answer = &answer}, &error))
		return strstr(error.cause, "Invalid job id") ? QUEUE_GONE : QUEUE_SILENT;
	answer[strcspn(answer, "\n")] = '\0';
	if (!*answer ||
	    text_is_in(answer, NAME_LIST("COMPLETED", "CANCELLED", "FAILED", "TIMEOUT", "NODE_FAIL",
					 "OUT_OF_MEMORY", "BOOT_FAIL", "DEADLINE", "PREEMPTED")))
		return QUEUE_GONE;
	return text_is_in(answer, NAME_LIST("PENDING", "CONFIGURING", "REQUEUED")) ? QUEUE_WAITING
										   : QUEUE_RUNNING;
}

static bool cancel(const char *id, struct error *error)
{
	AUTO_FREE char *answer = NULL;

	return tool_run(&(struct tool){(char *[]){"scancel", (char *)id, NULL}, .answer = &answer},
			error);
}

static bool would_take(const char *script, struct error *error)
{
	AUTO_FREE char *answer = NULL;

	return tool_run(&(struct tool){(char *[]){"sbatch", "--test-only", (char *)script, NULL},
				       .answer = &answer},
			error);
}

const struct scheduler slurm_scheduler = {"slurm", "#SBATCH", write_directives,	       submit,
					  ask,	   cancel,    .would_take = would_take};
