/* Reads a job file, fills in its defaults and checks it. */
#pragma once

#include "base/words.h"
#include "deploy/config/job.h"

/* It may be a MODAK request. `overrides` are those of --set, and must outlive the job. */
struct job_file *job_file_load(const char *path, const struct words *overrides,
			       struct error *error);
