/* Writes a first site file from what Slurm and the installed MPI report. */
#pragma once

#include "base/error.h"

/* With `surveys`, it also measures each partition that has no target file yet. */
bool site_generate(const char *path, bool surveys, struct error *error);
