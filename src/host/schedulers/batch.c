#include "host/schedulers/batch.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

#include "base/hash.h"
#include "host/process.h"
#include "host/schedulers/pals.h"
#include "host/schedulers/slurm.h"
#include "host/schedulers/table.h"

/* The most scripts and runtimes that may lie between a rank's launcher and its program. */
#define MAX_WRAPPERS 8

#define TEXT(name) words_variable(environment, name)
#define NUMBER(name) scheduler_number(environment, name)

/*
 * `mark` is a text that is the same on all nodes of this MPI launch, and differs from other
 * launches.
 */
static void name_launch(struct batch_job *batch, const char *mark)
{
	batch->step = alloc_printf("mpi-%06x",
				   (unsigned)(hash_name(0, mark ?: "", strlen(mark ?: "")) >> 40));
	batch->step_nodes = batch->step_tasks == batch->local_tasks ? 1 : batch->step_nodes;
}

static void read_open_mpi(struct batch_job *batch, const struct words *environment)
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

	for (int i = 0; i <= MAX_WRAPPERS && process_stat(stat.parent, stat.parent, &stat); i++) {
		CLEANUP(words_free) struct words command = process_arguments(stat.parent);
		const char *option = words_find(&command, "--control-port")
					     ?: words_find(&command, "--upstream-port");

		if (option && strstr(basename(command.bytes), "_proxy"))
			return alloc_string(words_after(&command, option));
	}
	return NULL;
}

static void read_hydra(struct batch_job *batch, const struct words *environment, pid_t pid)
{
	/* Intel MPI's proxy is handed its connection, and so names no port. */
	AUTO_FREE char *mark = port_of_proxy(pid) ?: alloc_string(TEXT("I_MPI_HYDRA_UUID"));

	batch->step_tasks = NUMBER("PMI_SIZE");
	batch->local_tasks = NUMBER("MPI_LOCALNRANKS");
	batch->rank = NUMBER("PMI_RANK");
	name_launch(batch, mark);
}

static void read_pals(struct batch_job *batch, const struct words *environment)
{
	batch->step_tasks = NUMBER("PMI_SIZE");
	pals_read_size(TEXT("PALS_APINFO"), &batch->step_tasks, &batch->step_nodes);
	batch->local_tasks = NUMBER("PALS_LOCAL_SIZE");
	batch->rank = NUMBER("PALS_RANKID");
	name_launch(batch, TEXT("PALS_APID"));
}

void batch_read(struct batch_job *batch, const struct words *environment, pid_t pid)
{
	const struct scheduler *scheduler = scheduler_of_environment(environment);

	*batch = (struct batch_job){.restarts = NAN,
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
	if (scheduler) {
		batch->scheduler = scheduler->name;
		batch->job_id = alloc_string(TEXT(scheduler->id_variable));
		batch->job_name = alloc_string(TEXT(scheduler->name_variable));
		batch->partition = alloc_string(TEXT(scheduler->partition_variable));
		/* sbatch and qsub both set this variable. */
		batch->is_scripted = !strcmp(TEXT("ENVIRONMENT") ?: "", "BATCH");
		if (scheduler->read_job)
			scheduler->read_job(batch, environment);
	}
	/* mpirun may start its daemons with srun, whose variables the ranks then inherit. */
	if (TEXT("OMPI_COMM_WORLD_LOCAL_SIZE"))
		read_open_mpi(batch, environment);
	/* Scripts under PALS set Hydra's count too, for libraries that look for it. */
	else if (TEXT("MPI_LOCALNRANKS") && (TEXT("PMI_FD") || !TEXT("PALS_LOCAL_SIZE")))
		read_hydra(batch, environment, pid);
	/* srun sets the other variables of PALS. */
	else if (TEXT("PALS_LOCAL_SIZE") && TEXT("PALS_APID"))
		read_pals(batch, environment);
	else if (!slurm_read_step(batch, environment) && batch->job_id)
		batch->step = alloc_string(BATCH_STEP);
}

void batch_read_own(struct batch_job *batch)
{
	CLEANUP(words_free) struct words environment = words_from_vector(environ);
	static char *first_step;

	batch_read(batch, &environment, process_self());
	/*
	 * A step's recorder is a detached fork, which can no longer find the step's name through
	 * its ancestors.
	 */
	first_step = first_step ?: alloc_string(batch->step);
	free(batch->step);
	batch->step = alloc_string(first_step);
}

void batch_ask_time_limit(struct batch_job *batch)
{
	const struct scheduler *scheduler =
		scheduler_of_kind(scheduler_kind_named(batch->scheduler));

	if (isnan(batch->time_limit_s) && scheduler && scheduler->time_limit_s)
		batch->time_limit_s = scheduler->time_limit_s(batch->job_id);
}

void batch_free(struct batch_job *batch)
{
	free(batch->job_id);
	free(batch->array_id);
	free(batch->job_name);
	free(batch->partition);
	free(batch->node);
	free(batch->step);
	free(batch->step_node_list);
}
