/*
 * Analyses a profile where its job ran, so under the job's limits on memory and CPU time. A process
 * of its own does it: one that gives up before the kernel has to kill, and takes nothing with it.
 */
#pragma once

#include "base/user.h"
#include "model/legacy.h"
#include "model/libraries.h"

/* `is_folded` tells that the names of files did not all fit the recorder's budget. */
json_t *isolated_analyse(const char *path, const struct user *owner,
			 const struct libraries *libraries, bool *is_folded, struct error *error);
