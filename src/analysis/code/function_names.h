/* Other forms of a function's name. The caller frees the results. */
#pragma once

/* Without its return type, template arguments and parameters: `Mesh::refine`. */
char *function_brief_name(const char *name);
/*
 * The standard's name for an entry point of any MPI binding, such as MPI_Allreduce for
 * pmpi_allreduce_. NULL if the name does not have that form.
 */
char *function_mpi_name(const char *name);
