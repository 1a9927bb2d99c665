#include "host/batch.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/quantity.h"
#include "base/text.h"
#include "base/tool.h"
#include "base/units.h"
#include "host/pals.h"
#include "host/process.h"

#define SCHEDULER_PATIENCE_S 1
/* Scripts and runtimes between a rank's launcher and its program. */
#define MOST_WRAPPERS 8

#define TEXT(name) words_variable(environment, name)
#define NUMBER(name) quantity_number(TEXT(name) ?: "")

/* PBS tells no count of CPUs: its NCPUS is the number of threads for each rank. */
static const struct {
	const char *name, *job_id, *job_name, *partition;
} schedulers[] = {
	{"slurm", "SLURM_JOB_ID", "SLURM_JOB_NAME", "SLURM_JOB_PARTITION"},
	{"pbs", "PBS_JOBID", "PBS_JOBNAME", "PBS_QUEUE"},
	{"lsf", "LSB_JOBID", "LSB_JOBNAME", "LSB_QUEUE"},
};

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

static void read_slurm(struct batch *batch, const struct words *environment)
{
	double node_mebibytes = NUMBER("SLURM_MEM_PER_NODE"),
	       cpu_mebibytes = NUMBER("SLURM_MEM_PER_CPU");
	double limit_s = NUMBER("SLURM_JOB_END_TIME") - NUMBER("SLURM_JOB_START_TIME");

	batch->cpus = NUMBER("SLURM_CPUS_ON_NODE");
	batch->restarts = NUMBER("SLURM_RESTART_COUNT");
	batch->job_nodes = NUMBER("SLURM_JOB_NUM_NODES");
	batch->job_cpus = sum_of_counts(TEXT("SLURM_JOB_CPUS_PER_NODE"));
	batch->time_limit_s = limit_s > 0 ? limit_s : NAN;
	/* 0 asks for all of a node's. */
	batch->memory_bytes = MIB * (node_mebibytes > 0	 ? node_mebibytes
				     : cpu_mebibytes > 0 ? cpu_mebibytes * batch->cpus
							 : NAN);
	batch->gpus = NUMBER("SLURM_GPUS_ON_NODE");
	batch->node = alloc_string(TEXT("SLURMD_NODENAME"));
	if (TEXT("SLURM_ARRAY_JOB_ID") && TEXT("SLURM_ARRAY_TASK_ID"))
		batch->array_id = alloc_printf("%s_%s", TEXT("SLURM_ARRAY_JOB_ID"),
					       TEXT("SLURM_ARRAY_TASK_ID"));
}

/* An array's elements share one id, and each is a job. Other jobs have the index 0. */
static void read_lsf(struct batch *batch, const struct words *environment)
{
	double index = NUMBER("LSB_JOBINDEX");

	batch->job_cpus = NUMBER("LSB_DJOB_NUMPROC");
	if (!(index > 0))
		return;
	free(batch->job_id);
	batch->job_id = alloc_printf("%s[%.0f]", TEXT("LSB_JOBID"), index);
	batch->array_id = alloc_printf("%s_%.0f", TEXT("LSB_JOBID"), index);
}

static void read_srun(struct batch *batch, const struct words *environment)
{
	batch->step = alloc_string(TEXT("SLURM_STEP_ID"));
	batch->step_node_list = alloc_string(TEXT("SLURM_STEP_NODELIST"));
	batch->step_nodes = NUMBER("SLURM_STEP_NUM_NODES");
	batch->step_tasks = NUMBER("SLURM_STEP_NUM_TASKS");
	batch->local_tasks = items_in(TEXT("SLURM_GTIDS"));
	batch->rank = NUMBER("SLURM_PROCID");
}

/* `mark` is a text that the launch has on all of its nodes, and no other has. */
static void name_launch(struct batch *batch, const char *mark)
{
	batch->step = alloc_printf("mpi-%06x",
				   (unsigned)(hash_name(0, mark ?: "", strlen(mark ?: "")) >> 40));
	batch->step_nodes = batch->step_tasks == batch->local_tasks ? 1 : batch->step_nodes;
}

static void read_open_mpi(struct batch *batch, const struct words *environment)
{
	batch->step_nodes = fmax(NUMBER("OMPI_MCA_orte_num_nodes"), NUMBER("OMPI_MCA_num_nodes"));
	batch->step_tasks = NUMBER("OMPI_COMM_WORLD_SIZE");
	batch->local_tasks = NUMBER("OMPI_COMM_WORLD_LOCAL_SIZE");
	batch->rank = NUMBER("OMPI_COMM_WORLD_RANK");
	name_launch(batch, TEXT("PMIX_NAMESPACE"));
}

/* Hydra's proxies, which start the ranks, all report to one port. NULL if none is found. */
static char *port_of_proxy(pid_t pid)
{
	struct task_stat stat = {.parent = pid};

	for (int i = 0; i <= MOST_WRAPPERS && process_stat(stat.parent, stat.parent, &stat); i++) {
		CLEANUP(words_free) struct words command = process_arguments(stat.parent);
		const char *option = words_find(&command, "--control-port")
					     ?: words_find(&command, "--upstream-port");

		if (option && strstr(basename(command.bytes), "_proxy"))
			return alloc_string(words_after(&command, option));
	}
	return NULL;
}

static void read_hydra(struct batch *batch, const struct words *environment, pid_t pid)
{
	/* Intel MPI's proxy is handed its connection, and so names no port. */
	AUTO_FREE char *mark = port_of_proxy(pid) ?: alloc_string(TEXT("I_MPI_HYDRA_UUID"));

	batch->step_tasks = NUMBER("PMI_SIZE");
	batch->local_tasks = NUMBER("MPI_LOCALNRANKS");
	batch->rank = NUMBER("PMI_RANK");
	name_launch(batch, mark);
}

static void read_pals(struct batch *batch, const struct words *environment)
{
	batch->step_tasks = NUMBER("PMI_SIZE");
	pals_read_size(TEXT("PALS_APINFO"), &batch->step_tasks, &batch->step_nodes);
	batch->local_tasks = NUMBER("PALS_LOCAL_SIZE");
	batch->rank = NUMBER("PALS_RANKID");
	name_launch(batch, TEXT("PALS_APID"));
}

void batch_read(struct batch *batch, const struct words *environment, pid_t pid)
{
	*batch = (struct batch){.restarts = NAN,
				.job_nodes = NAN,
				.job_cpus = NAN,
				.time_limit_s = NAN,
				.cpus = NAN,
				.memory_bytes = NAN,
				.gpus = NAN,
				.step_nodes = NAN,
				.step_tasks = NAN,
				.local_tasks = NAN,
				.rank = NAN};
	for (size_t i = 0; i < COUNT_OF(schedulers) && !batch->scheduler; i++) {
		if (!TEXT(schedulers[i].job_id))
			continue;
		batch->scheduler = schedulers[i].name;
		batch->job_id = alloc_string(TEXT(schedulers[i].job_id));
		batch->job_name = alloc_string(TEXT(schedulers[i].job_name));
		batch->partition = alloc_string(TEXT(schedulers[i].partition));
		/* sbatch and qsub both set it. */
		batch->is_scripted = !strcmp(TEXT("ENVIRONMENT") ?: "", "BATCH");
	}
	if (TEXT("SLURM_JOB_ID"))
		read_slurm(batch, environment);
	else if (text_is_in(batch->scheduler, NAME_LIST("lsf")))
		read_lsf(batch, environment);
	/* mpirun may start its daemons with srun, whose variables the ranks then inherit. */
	if (TEXT("OMPI_COMM_WORLD_LOCAL_SIZE"))
		read_open_mpi(batch, environment);
	/* Scripts under PALS set Hydra's count too, for libraries that look for it. */
	else if (TEXT("MPI_LOCALNRANKS") && (TEXT("PMI_FD") || !TEXT("PALS_LOCAL_SIZE")))
		read_hydra(batch, environment, pid);
	/* srun sets the other variables of PALS. */
	else if (TEXT("PALS_LOCAL_SIZE") && TEXT("PALS_APID"))
		read_pals(batch, environment);
	else if (TEXT("SLURM_STEP_ID"))
		read_srun(batch, environment);
	else if (batch->job_id)
		batch->step = alloc_string(BATCH_STEP);
}

void batch_read_own(struct batch *batch)
{
	CLEANUP(words_free) struct words environment = words_from_vector(environ);
	static char *first_step;

	batch_read(batch, &environment, process_self());
	/* A step's recorder is a fork that has left the ancestors by which its task named the step.
	 */
	first_step = first_step ?: alloc_string(batch->step);
	free(batch->step);
	batch->step = alloc_string(first_step);
}

/* Slurm puts it into the environment only from 23.02 on. */
void batch_ask_time_limit(struct batch *batch)
{
	char *command[] = {"squeue", "--noheader",  "--format=%l", "--states=all",
			   "--jobs", batch->job_id, NULL};
	AUTO_FREE char *answer = NULL;

	if (isnan(batch->time_limit_s) && text_is_in(batch->scheduler, NAME_LIST("slurm")) &&
	    tool_run(&(struct tool){command, .answer = &answer, .timeout_s = SCHEDULER_PATIENCE_S},
		     &(struct error){0})) {
		answer[strcspn(answer, "\n")] = '\0';
		batch->time_limit_s = quantity_seconds(answer, 60);
	}
}

void batch_free(struct batch *batch)
{
	free(batch->job_id);
	free(batch->array_id);
	free(batch->job_name);
	free(batch->partition);
	free(batch->node);
	free(batch->step);
	free(batch->step_node_list);
}
