/* What stands above the report of an array's task, or of a requeued job's last attempt. */
#pragma once

#include <stdio.h>

#include "store/job_profiles.h"

/* Lists the tasks or attempts and says which one follows. Prints nothing if there is only one. */
void report_job_scope(const struct job_scope *scope, const struct libraries *libraries,
		      FILE *stream);
