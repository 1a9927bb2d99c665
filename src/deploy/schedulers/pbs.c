/* OpenPBS and PBS Professional, and Torque, which differs in how it asks for nodes. */
#include <string.h>

#include "base/tool.h"
#include "deploy/schedulers/scheduler.h"

#define STATE_KEY "job_state = "

static void write_chunks(const struct plan *plan, FILE *script)
{
	const struct layout *layout = &plan->layout;

	fprintf(script, "#PBS -l select=%d:ncpus=%lld:mpiprocs=%d:ompthreads=%d", layout->nodes,
		(long long)layout->slots * layout->slot_cpus, layout->slots, layout->slot_cpus);
	if (plan->gpus)
		fprintf(script, ":ngpus=%d", plan->gpus);
	if (plan->memory_bytes > 0)
		fprintf(script, ":mem=%.0fmb", scheduler_mebibytes(plan));
	fputs(layout->nodes > 1 && !layout->is_loose ? "\n#PBS -l place=scatter\n" : "\n", script);
}

/* Its `mem` is of the whole job. */
static void write_torque_nodes(const struct plan *plan, FILE *script)
{
	const struct layout *layout = &plan->layout;

	fprintf(script, "#PBS -l nodes=%d:ppn=%lld", layout->nodes,
		(long long)layout->slots * layout->slot_cpus);
	if (plan->gpus)
		fprintf(script, ":gpus=%d", plan->gpus);
	if (plan->memory_bytes > 0)
		fprintf(script, "\n#PBS -l mem=%.0fmb", scheduler_mebibytes(plan) * layout->nodes);
	fputc('\n', script);
}

static void write_directives(const struct plan *plan, FILE *script)
{
	AUTO_FREE char *name = scheduler_job_name(plan);
	AUTO_FREE char *events = alloc_printf("%s%s%s", scheduler_mails_at(plan, "fail") ? "a" : "",
					      scheduler_mails_at(plan, "begin") ? "b" : "",
					      scheduler_mails_at(plan, "end") ? "e" : "");

	scheduler_put(plan, script, "-N ", name);
	scheduler_put(plan, script, "-q ", scheduler_partition(plan));
	scheduler_put(plan, script, "-A ", json_text_at(plan->job->root, "resources.account"));
	(plan->scheduler == &torque_scheduler ? write_torque_nodes : write_chunks)(plan, script);
	scheduler_put(plan, script, "-l walltime=", scheduler_time(plan));
	scheduler_put(plan, script, "-o ", scheduler_own_setting(plan, "log.output"));
	scheduler_put(plan, script, "-e ", scheduler_own_setting(plan, "log.errors"));
	scheduler_put(plan, script, "-j ", scheduler_own_setting(plan, "log.errors") ? NULL : "oe");
	scheduler_put(plan, script, "-m ", *events ? events : "n");
	scheduler_put(plan, script, "-M ", scheduler_own_setting(plan, "mail.to"));
	/* As the others do unasked: this shell, and the user's environment. */
	fputs("#PBS -S /bin/bash\n#PBS -V\n", script);
}

static char *submit(const struct submission *submission, struct error *error)
{
	char *with_log[] = {"qsub", "-o", (char *)submission->log, (char *)submission->script,
			    NULL};
	char *plain[] = {"qsub", (char *)submission->script, NULL};
	AUTO_FREE char *answer = NULL;

	return tool_run(&(struct tool){submission->log ? with_log : plain, submission->folder,
				       .answer = &answer},
			error)
		       ? scheduler_id_in(answer, " \n", error)
		       : NULL;
}

static enum queue_state ask(const char *id)
{
	AUTO_FREE char *answer = NULL;
	struct error error;

	if (!tool_run(
		    &(struct tool){(char *[]){"qstat", "-f", (char *)id, NULL}, .answer = &answer},
		    &error))
		return strcasestr(error.cause, "Unknown Job Id") ||
				       strstr(error.cause, "has finished")
			       ? QUEUE_GONE
			       : QUEUE_SILENT;

	const char *state = strstr(answer, STATE_KEY);

	if (!state)
		return QUEUE_SILENT;
	state += strlen(STATE_KEY);
	return strchr("CF", *state)	? QUEUE_GONE
	       : strchr("QHWT", *state) ? QUEUE_WAITING
					: QUEUE_RUNNING;
}

static bool cancel(const char *id, struct error *error)
{
	AUTO_FREE char *answer = NULL;

	return tool_run(&(struct tool){(char *[]){"qdel", (char *)id, NULL}, .answer = &answer},
			error);
}

const struct scheduler pbs_scheduler = {"pbs",	"#PBS", write_directives,
					submit, ask,	.cancel = cancel};
const struct scheduler torque_scheduler = {"torque", "#PBS", write_directives,
					   submit,   ask,    .cancel = cancel};
