/* OpenPBS and PBS Professional, and Torque, which differs in how it asks for nodes. */
#include <string.h>

#include "base/alloc.h"
#include "host/schedulers/scheduler.h"

#define DIRECTIVE "#PBS"
#define STATE_KEY "job_state = "

static void write_chunks(const struct batch_request *request, FILE *script)
{
	fprintf(script, "#PBS -l select=%d:ncpus=%lld:mpiprocs=%d:ompthreads=%d", request->nodes,
		(long long)request->tasks_per_node * request->cpus_per_task,
		request->tasks_per_node, request->cpus_per_task);
	if (request->gpus_per_node)
		fprintf(script, ":ngpus=%d", request->gpus_per_node);
	if (request->node_memory_bytes > 0)
		fprintf(script, ":mem=%.0fmb", scheduler_mebibytes(request->node_memory_bytes));
	fputs(request->nodes > 1 && !request->scheduler_places_ranks ? "\n#PBS -l place=scatter\n"
								     : "\n",
	      script);
}

/* Torque's `mem` is for the whole job. */
static void write_torque_nodes(const struct batch_request *request, FILE *script)
{
	fprintf(script, "#PBS -l nodes=%d:ppn=%lld", request->nodes,
		(long long)request->tasks_per_node * request->cpus_per_task);
	if (request->gpus_per_node)
		fprintf(script, ":gpus=%d", request->gpus_per_node);
	if (request->node_memory_bytes > 0)
		fprintf(script, "\n#PBS -l mem=%.0fmb",
			scheduler_mebibytes(request->node_memory_bytes) * request->nodes);
	fputc('\n', script);
}

static void write_directives(const struct batch_request *request, bool is_torque, FILE *script)
{
	AUTO_FREE char *events =
		alloc_printf("%s%s%s", request->mails_at_failure ? "a" : "",
			     request->mails_at_begin ? "b" : "", request->mails_at_end ? "e" : "");

	scheduler_put(script, DIRECTIVE, "-N ", request->name);
	scheduler_put(script, DIRECTIVE, "-q ", request->partition);
	scheduler_put(script, DIRECTIVE, "-A ", request->account);
	(is_torque ? write_torque_nodes : write_chunks)(request, script);
	scheduler_put_time(script, DIRECTIVE, "-l walltime=", request->time_s);
	scheduler_put(script, DIRECTIVE, "-o ", request->output);
	scheduler_put(script, DIRECTIVE, "-e ", request->errors);
	scheduler_put(script, DIRECTIVE, "-j ", request->errors ? NULL : "oe");
	scheduler_put(script, DIRECTIVE, "-m ", *events ? events : "n");
	scheduler_put(script, DIRECTIVE, "-M ", request->mail_to);
	/* The other schedulers use the script's shell and the user's environment by default. */
	fputs("#PBS -S /bin/bash\n#PBS -V\n", script);
}

static void write_pbs_directives(const struct batch_request *request, FILE *script)
{
	write_directives(request, false, script);
}

static void write_torque_directives(const struct batch_request *request, FILE *script)
{
	write_directives(request, true, script);
}

static char *submit(const struct submission *submission, struct error *error)
{
	char *with_log[] = {"qsub", "-o", (char *)submission->log, (char *)submission->script,
			    NULL};
	char *plain[] = {"qsub", (char *)submission->script, NULL};

	return scheduler_submit(submission->log ? with_log : plain, submission->folder, NULL, " \n",
				error);
}

static enum queue_state state(const char *id)
{
	struct error error;
	AUTO_FREE char *output = scheduler_run((char *[]){"qstat", "-f", (char *)id, NULL}, &error);

	if (!output)
		return strcasestr(error.cause, "Unknown Job Id") ||
				       strstr(error.cause, "has finished")
			       ? QUEUE_GONE
			       : QUEUE_UNKNOWN;

	const char *letter = strstr(output, STATE_KEY);

	if (!letter)
		return QUEUE_UNKNOWN;
	letter += strlen(STATE_KEY);
	return strchr("CF", *letter)	 ? QUEUE_GONE
	       : strchr("QHWT", *letter) ? QUEUE_WAITING
					 : QUEUE_RUNNING;
}

static bool cancel(const char *id, struct error *error)
{
	return scheduler_call((char *[]){"qdel", (char *)id, NULL}, error);
}

/* The environment has no count of CPUs: NCPUS is the number of threads for each rank. */
const struct scheduler pbs_scheduler = {
	.name = "pbs",
	.directive = DIRECTIVE,
	.write_directives = write_pbs_directives,
	.submit = submit,
	.state = state,
	.cancel = cancel,
	.id_variable = "PBS_JOBID",
	.name_variable = "PBS_JOBNAME",
	.partition_variable = "PBS_QUEUE",
};

/* Torque sets the same variables, so its jobs are recorded as those of PBS. */
const struct scheduler torque_scheduler = {
	.name = "torque",
	.directive = DIRECTIVE,
	.write_directives = write_torque_directives,
	.submit = submit,
	.state = state,
	.cancel = cancel,
};
