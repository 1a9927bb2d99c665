#include "host/schedulers/slurm.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

#include "base/quantity.h"
#include "base/text.h"
#include "base/tool.h"
#include "base/units.h"

#define DIRECTIVE "#SBATCH"
#define TIME_LIMIT_TIMEOUT_S 1
#define PLUGINS_TIMEOUT_S 20

#define TEXT(name) words_variable(environment, name)
#define NUMBER(name) scheduler_number(environment, name)

bool slurm_option_counts_threads(const char *option)
{
	return strstr(option, "--threads-per-core") || strstr(option, "--ntasks-per-core") ||
	       strstr(option, "--hint") || strstr(option, "--extra-node-info") ||
	       text_starts_with(option, "-B");
}

static void write_directives(const struct batch_request *request, FILE *script)
{
	AUTO_FREE char *events = alloc_printf("%s%s%s", request->mails_at_begin ? ",BEGIN" : "",
					      request->mails_at_end ? ",END" : "",
					      request->mails_at_failure ? ",FAIL" : "");

	scheduler_put(script, DIRECTIVE, "--job-name=", request->name);
	scheduler_put(script, DIRECTIVE, "--partition=", request->partition);
	scheduler_put(script, DIRECTIVE, "--account=", request->account);
	scheduler_put(script, DIRECTIVE, "--nodelist=", request->hosts);
	if (request->scheduler_places_ranks)
		fprintf(script, "#SBATCH --ntasks=%d\n", request->nodes);
	else
		fprintf(script, "#SBATCH --nodes=%d\n#SBATCH --ntasks-per-node=%d\n",
			request->nodes, request->tasks_per_node);
	fprintf(script, "#SBATCH --cpus-per-task=%d\n", request->cpus_per_task);
	scheduler_put(script, DIRECTIVE, "--threads-per-core=", request->counts_cores ? "1" : NULL);
	if (request->gpus_per_node)
		fprintf(script, "#SBATCH --gres=gpu:%d\n", request->gpus_per_node);
	if (request->node_memory_bytes > 0)
		fprintf(script, "#SBATCH --mem=%.0fM\n",
			scheduler_mebibytes(request->node_memory_bytes));
	scheduler_put_time(script, DIRECTIVE, "--time=", request->time_s);
	scheduler_put(script, DIRECTIVE, "--output=", request->output);
	scheduler_put(script, DIRECTIVE, "--error=", request->errors);
	scheduler_put(script, DIRECTIVE, "--no-requeue", request->forbids_requeue ? "" : NULL);
	scheduler_put(script, DIRECTIVE, "--mail-type=", *events ? events + 1 : NULL);
	scheduler_put(script, DIRECTIVE, "--mail-user=", request->mail_to);
}

static char *submit(const struct submission *submission, struct error *error)
{
	char *log = (char *)submission->log, *script = (char *)submission->script;
	char *with_log[] = {"sbatch", "--parsable", "--output", log, script, NULL};
	char *plain[] = {"sbatch", "--parsable", script, NULL};

	return scheduler_submit(log ? with_log : plain, submission->folder, NULL, ";\n", error);
}

/* Given only an id, squeue lists the job only while it is pending, running or completing. */
static enum queue_state state(const char *id)
{
	struct error error;
	AUTO_FREE char *output = scheduler_run(
		(char *[]){"squeue", "--noheader", "--format=%T", "--jobs", (char *)id, NULL},
		&error);

	if (!output)
		return strstr(error.cause, "Invalid job id") ? QUEUE_GONE : QUEUE_UNKNOWN;
	output[strcspn(output, "\n")] = '\0';
	if (!*output ||
	    text_is_in(output, NAME_LIST("COMPLETED", "CANCELLED", "FAILED", "TIMEOUT", "NODE_FAIL",
					 "OUT_OF_MEMORY", "BOOT_FAIL", "DEADLINE", "PREEMPTED")))
		return QUEUE_GONE;
	return text_is_in(output, NAME_LIST("PENDING", "CONFIGURING", "REQUEUED")) ? QUEUE_WAITING
										   : QUEUE_RUNNING;
}

static bool cancel(const char *id, struct error *error)
{
	return scheduler_call((char *[]){"scancel", (char *)id, NULL}, error);
}

static bool test_submit(const char *script, struct error *error)
{
	return scheduler_call((char *[]){"sbatch", "--test-only", (char *)script, NULL}, error);
}

/* Slurm puts the limit into the environment only from release 23.02 on. */
static double time_limit_s(const char *id)
{
	char *command[] = {"squeue", "--noheader", "--format=%l", "--states=all",
			   "--jobs", (char *)id,   NULL};
	AUTO_FREE char *output = NULL;

	if (!tool_run(&(struct tool){command, .answer = &output, .timeout_s = TIME_LIMIT_TIMEOUT_S},
		      &(struct error){0}))
		return NAN;
	output[strcspn(output, "\n")] = '\0';
	return quantity_seconds(output, 60);
}

/* As in 72(x2),36. */
static double sum_of_counts(const char *text)
{
	double sum = 0;

	for (char *end; text; text = *end == ',' ? end + 1 : NULL) {
		double count = strtoul(text, &end, 10);

		if (end == text)
			return NAN;
		if (!strncmp(end, "(x", 2)) {
			count *= strtoul(end + 2, &end, 10);
			end += *end == ')';
		}
		sum += count;
	}
	return sum ?: NAN;
}

static double items_in(const char *list)
{
	double count = list ? 1 : NAN;

	while (list && (list = strchr(list + (*list != '\0'), ',')))
		count++;
	return count;
}

static void read_job(struct batch_job *job, const struct words *environment)
{
	double node_mebibytes = NUMBER("SLURM_MEM_PER_NODE"),
	       cpu_mebibytes = NUMBER("SLURM_MEM_PER_CPU");
	double limit_s = NUMBER("SLURM_JOB_END_TIME") - NUMBER("SLURM_JOB_START_TIME");

	job->cpus = NUMBER("SLURM_CPUS_ON_NODE");
	job->restarts = NUMBER("SLURM_RESTART_COUNT");
	job->job_nodes = NUMBER("SLURM_JOB_NUM_NODES");
	job->job_cpus = sum_of_counts(TEXT("SLURM_JOB_CPUS_PER_NODE"));
	job->time_limit_s = limit_s > 0 ? limit_s : NAN;
	/* A request of 0 means all of the node's memory. */
	job->memory_bytes = MIB * (node_mebibytes > 0  ? node_mebibytes
				   : cpu_mebibytes > 0 ? cpu_mebibytes * job->cpus
						       : NAN);
	job->gpus = NUMBER("SLURM_GPUS_ON_NODE");
	job->node = alloc_string(TEXT("SLURMD_NODENAME"));
	if (TEXT("SLURM_ARRAY_JOB_ID") && TEXT("SLURM_ARRAY_TASK_ID"))
		job->array_id = alloc_printf("%s_%s", TEXT("SLURM_ARRAY_JOB_ID"),
					     TEXT("SLURM_ARRAY_TASK_ID"));
}

bool slurm_read_step(struct batch_job *job, const struct words *environment)
{
	if (!TEXT("SLURM_STEP_ID"))
		return false;
	job->step = alloc_string(TEXT("SLURM_STEP_ID"));
	job->step_node_list = alloc_string(TEXT("SLURM_STEP_NODELIST"));
	job->step_nodes = NUMBER("SLURM_STEP_NUM_NODES");
	job->step_tasks = NUMBER("SLURM_STEP_NUM_TASKS");
	job->local_tasks = items_in(TEXT("SLURM_GTIDS"));
	job->rank = NUMBER("SLURM_PROCID");
	return true;
}

double slurm_node_number(const struct words *environment)
{
	return NUMBER("SLURM_NODEID");
}

char *slurm_own_id(const char *task)
{
	AUTO_FREE char *output = scheduler_run(
		(char *[]){"squeue", "--noheader", "--format=%A", "--jobs", (char *)task, NULL},
		&(struct error){0});
	size_t digits = strspn(output ?: "", "0123456789");

	return digits ? alloc_copy(output, digits) : NULL;
}

bool slurm_is_configured(void)
{
	static const char *const places[] = {"/etc/slurm/slurm.conf", "/run/slurm/conf/slurm.conf",
					     "/etc/slurm-llnl/slurm.conf",
					     "/usr/local/etc/slurm.conf"};
	bool is_found = getenv("SLURM_CONF") || getenv("SLURM_CONF_SERVER");

	for (size_t i = 0; !is_found && i < COUNT_OF(places); i++)
		is_found = !access(places[i], F_OK);
	return is_found;
}

const struct scheduler slurm_scheduler = {
	.name = "slurm",
	.directive = DIRECTIVE,
	.write_directives = write_directives,
	.submit = submit,
	.state = state,
	.cancel = cancel,
	.test_submit = test_submit,
	.time_limit_s = time_limit_s,
	.id_variable = "SLURM_JOB_ID",
	.name_variable = "SLURM_JOB_NAME",
	.partition_variable = "SLURM_JOB_PARTITION",
	.read_job = read_job,
};

text_list slurm_submit_named_command(const char *name, double cores, double memory_bytes,
				     const char *log, const text_list *options)
{
	text_list command = text_list_of(NAME_LIST("sbatch", "--nodes=1", "--ntasks=1",
						   "--no-requeue", "--open-mode=append"));
	bool counts_cores = true;

	text_list_printf(&command, "--output=%s", log);
	text_list_printf(&command, "--cpus-per-task=%.0f", cores);
	if (memory_bytes > 0)
		text_list_printf(&command, "--mem=%.0fM", scheduler_mebibytes(memory_bytes));
	/* Slurm counts hardware threads as CPUs, unless it is told to count cores. */
	array_each (option, options)
		counts_cores &= !slurm_option_counts_threads(*option);
	if (counts_cores)
		text_list_add(&command, "--threads-per-core=1");
	array_each (option, options)
		text_list_add(&command, *option);
	text_list_printf(&command, "--job-name=%s", name);
	return command;
}

static text_list command_on_own_jobs(const char *program, const char *const options[])
{
	text_list command = text_list_of(NAME_LIST(program));

	text_list_printf(&command, "--user=%u", geteuid());
	text_list_extend(&command, options);
	return command;
}

text_list slurm_cancel_pending_command(const char *name)
{
	return command_on_own_jobs("scancel", NAME_LIST("--name", name, "--state=PENDING"));
}

text_list slurm_terminate_running_command(const char *name)
{
	return command_on_own_jobs("scancel", NAME_LIST("--name", name, "--state=RUNNING",
							"--batch", "--signal=TERM"));
}

text_list slurm_job_names_command(void)
{
	return command_on_own_jobs("squeue", NAME_LIST("--all", "--noheader", "--format=%j"));
}

text_list slurm_parse_job_names(const char *output)
{
	AUTO_FREE char *copy = alloc_string(output);
	text_list names = {0};

	for (char *rest = copy, *name; (name = strsep(&rest, "\n"));)
		if (*name)
			text_list_add(&names, name);
	return names;
}

text_list slurm_whole_node_command(const char *partition, int minutes)
{
	text_list command =
		text_list_of(NAME_LIST("srun", "--partition", partition, "--nodes=1", "--ntasks=1",
				       "--exclusive", "--cpu-bind=none", "--mem=0"));

	text_list_printf(&command, "--time=%d", minutes);
	return command;
}

/* Older releases print the list on standard error. */
bool slurm_lacks_mpi_plugin(const char *plugin)
{
	char *command[] = {"sh", "-c", "exec srun --mpi=list 2>&1", NULL};
	AUTO_FREE char *output = NULL;

	return tool_run(&(struct tool){command, .answer = &output, .timeout_s = PLUGINS_TIMEOUT_S},
			&(struct error){0}) &&
	       !strstr(output, plugin);
}
