/* Finds the launchers among the processes, and the ranks of each MPI launch. */
#pragma once

#include "analysis/facts/process_class.h"
#include "analysis/facts/stacks.h"

/* Indexed by process id. */
struct process_class *processes_classify(const struct profile *profile,
					 const struct stack_classes *stacks);
