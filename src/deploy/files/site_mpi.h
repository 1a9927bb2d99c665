#pragma once

#include "deploy/files/site.h"

/* The library on PATH, with mpirun as its launcher if srun cannot start it. NULL, with a warning,
 * if there is none. */
json_t *site_find_mpi(void);
