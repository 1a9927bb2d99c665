/* What a process is to the job: a launcher, an MPI rank, or neither. */
#pragma once

#include "analysis/facts/queries.h"

#define NO_RANK (-1)

struct process_class {
	bool is_launcher;
	int rank, world_size;
	/* Equal for the ranks of one MPI launch. 0 if the launcher ran outside the recording. */
	int64_t launch;
	int64_t forked_by;  /* its parent process, looking back through its own execs */
	int depth;	    /* in the process tree; an exec does not add to it */
	bool has_mpi;	    /* some stack of it was in MPI */
	bool hides_mpi;	    /* it has MPI linked in, and no symbols to recognise that code by */
	bool needs_sockets; /* it is a rank that can reach its launcher only through a socket */
};

/* Whether the thread belongs to neither a container runtime nor a launcher. */
static inline bool is_in_budget(const struct profile *profile,
				const struct process_class *processes, int64_t thread)
{
	const struct profile_process *process = process_of(profile, thread);

	return !process->runtime && !processes[process->id].is_launcher;
}
