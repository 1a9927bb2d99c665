/*
 * Divides a job's processes into steps: the commands that a user wrote into a script, a pipe or a
 * workflow. A driver is a program that is there to start others, such as a shell, make or env. A
 * step is a program that a driver started, with all of its descendants.
 */
#pragma once

#include "analysis/facts/process_class.h"

struct command_step {
	const struct profile_process *first;
	bool is_driver; /* so the programs that it started are steps of their own */
	bool is_launch; /* of ranks, or of a scheduler's tasks */
	int64_t start_ns, end_ns;
	double cpu_ns;
};

struct command_steps {
	ARRAY(struct command_step) list;
	size_t *of_process; /* by process id: an index in the list */
};

/* Every process is in one step. `programs` is from program_names_find. */
struct command_steps steps_find(const struct profile *profile,
				const struct process_class *processes, const char *const *programs);
void steps_free(struct command_steps *steps);
