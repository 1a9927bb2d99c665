/* Reads a job file, fills in its defaults and checks it. */
#pragma once

#include "base/words.h"
#include "deploy/config/job.h"

/* The file may also be a MODAK request. `overrides` are the NAME=VALUE of --set. */
struct job_file *job_file_load(const char *path, const struct words *overrides,
			       struct error *error);
