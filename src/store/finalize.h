/* The last thing that a recorder does to its profile. */
#pragma once

#include "base/user.h"
#include "model/legacy.h"
#include "model/libraries.h"

/* Stores its checksum, and its row for `whorl list`. A large one is analysed only if `is_wanted`.
 */
json_t *finalize_profile(const char *path, const struct user *owner,
			 const struct libraries *libraries, bool is_wanted, struct error *error);
