/*
 * GROMACS's mdrun has its own rules for threads. Built with thread-MPI, it fills every core with
 * ranks, which are threads, so a lower OMP_NUM_THREADS only makes it start more of those.
 */
#pragma once

#include "analysis/findings/diagnosis.h"

bool gromacs_is_mdrun(const struct profile *profile, int64_t process);
bool gromacs_has_thread_mpi(const struct diagnosis *job, int64_t process);
/* Whether it has `-pin on`, which overrides any binding that it inherits. */
bool gromacs_insists_on_pinning(const struct profile *profile, int64_t process);
/*
 * The change that limits a thread-MPI mdrun to that many threads. `has_all_cores` says that it
 * would choose that total by itself. NULL if its options need no change.
 */
char *gromacs_limit_threads(const struct profile *profile, int64_t process, int threads,
			    bool has_all_cores);
