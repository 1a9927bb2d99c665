#include "analysis/facts/processes.h"

#include <limits.h>

#include "analysis/facts/launchers.h"
#include "analysis/facts/mpi_launches.h"

static const struct {
	const char *rank, *size;
	bool needs_mpi; /* Slurm also sets it for tasks without MPI, and for batch scripts */
} rank_variables[] = {
	{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", false},
	{"PMI_RANK", "PMI_SIZE", false},
	{"PMIX_RANK", "SLURM_STEP_NUM_TASKS", false},
	{"PALS_RANKID", "PMI_SIZE", false},
	{"ALPS_APP_PE", "PMI_SIZE", false},
	{"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", true},
};

static int variable_number(const struct profile_process *process, const char *name, int otherwise)
{
	const char *value = words_variable(&process->environment, name);
	char *end;
	long number = value ? strtol(value, &end, 10) : -1;

	return number >= 0 && number < INT_MAX && end != value && !*end ? (int)number : otherwise;
}

static void note_mpi_use(const struct profile *profile, const struct stack_classes *stacks,
			 struct process_class *processes)
{
	array_each (time, &profile->times) {
		const struct stack_class *stack = &stacks->by_id[time->key.stack];
		struct process_class *process =
			&processes[process_of(profile, time->key.thread)->id];

		process->has_mpi |= stack->has_mpi;
		process->hides_mpi |=
			stack->object && profile->objects.items[stack->object - 1].hides_mpi;
	}
}

static void read_rank(const struct profile_process *row, struct process_class *process)
{
	for (size_t i = 0; i < COUNT_OF(rank_variables) && process->rank == NO_RANK; i++) {
		if (rank_variables[i].needs_mpi && !process->has_mpi)
			continue;
		process->rank = variable_number(row, rank_variables[i].rank, NO_RANK);
		process->world_size = variable_number(row, rank_variables[i].size, 0);
	}
}

/* PALS puts the world size in no variable, so the step's recorder looked it up. 0 if unknown. */
static int size_under_pals(const struct profile *profile, const struct profile_process *row)
{
	if (!words_variable(&row->environment, "PALS_RANKID") ||
	    profile_number(profile, "steps") > 1)
		return 0;
	return fmin(fmax(profile_number(profile, "step_tasks"), 0), INT_MAX);
}

static int64_t launching_process(const struct profile *profile, int64_t id)
{
	while (id && profile->processes.items[id - 1].origin == ORIGIN_FORK)
		id = profile->processes.items[id - 1].parent;
	return id;
}

/* Cray's launchers also set PMI_RANK, and may reach their ranks through pipes. */
static bool needs_sockets(const struct profile *profile, const struct process_class *processes,
			  const struct profile_process *row)
{
	const struct words *environment = &row->environment;
	int64_t launching = launching_process(profile, row->parent);

	return !words_variable(environment, "PALS_RANKID") &&
	       !words_variable(environment, "ALPS_APP_PE") &&
	       (!words_variable(environment, "PMI_RANK") || processes[launching].is_launcher);
}

struct process_class *processes_classify(const struct profile *profile,
					 const struct stack_classes *stacks)
{
	struct process_class *processes =
		alloc_zeroed(profile->processes.count + 1, sizeof(*processes));

	processes[0].rank = NO_RANK;
	note_mpi_use(profile, stacks, processes);
	array_each (row, &profile->processes) {
		struct process_class *process = &processes[row->id];
		const struct process_class *parent = &processes[row->parent];

		process->depth = parent->depth + (row->origin != ORIGIN_EXEC);
		process->forked_by = row->origin == ORIGIN_EXEC ? parent->forked_by : row->parent;
		process->is_launcher = launcher_of(row);
		process->rank = NO_RANK;
		if (process->is_launcher)
			continue;
		read_rank(row, process);
		if (process->rank != NO_RANK && !process->world_size)
			process->world_size = size_under_pals(profile, row);
		/* A rank's child is of that rank, even if a container cleared its environment. */
		if (parent->rank != NO_RANK &&
		    (process->rank == NO_RANK || process->rank == parent->rank)) {
			process->rank = parent->rank;
			process->launch = parent->launch;
			process->world_size = process->world_size ?: parent->world_size;
		} else if (process->rank != NO_RANK) {
			process->launch = launching_process(profile, row->parent);
			process->needs_sockets = needs_sockets(profile, processes, row);
		} else if (process->has_mpi) {
			process->rank = 0;
			process->world_size = 1;
			process->launch = row->id;
		}
	}
	if (profile->parts.count)
		mpi_launches_join(profile, processes);
	return processes;
}
