/*
 * Analyses a profile inside its job, and so under the job's memory and CPU time limits. A child
 * process does the work, and exits when it nears the limit, before the OOM killer has to act.
 */
#pragma once

#include "base/user.h"
#include "model/fingerprint.h"
#include "model/libraries.h"

/* From here on, the calling process exits rather than take nearly that much more memory. */
void isolated_limit_heap(int64_t free_bytes);
/* Sets `is_folded` if some files were grouped by directory to fit the recorder's memory limit. */
struct fingerprint *isolated_analyse(const char *path, const struct user *owner,
				     const struct libraries *libraries, bool *is_folded,
				     struct error *error);
