/* In a merged profile, each node has only its own ranks of an MPI launch. This joins the nodes. */
#pragma once

#include "analysis/facts/process_class.h"

/* Renumbers `launch`, so that it is equal for the ranks of one launch on all nodes. */
void mpi_launches_join(const struct profile *profile, struct process_class *processes);
