/* What work.c and change.c share. */
#pragma once

#include "deploy/work/work.h"

struct tree work_tree(const struct work *work, const struct source *source);
/* Both are null where they cannot be told. `makes_key` is as for secret_digest. */
json_t *work_environment_digest(const struct work *work, bool makes_key);
const json_t *work_image_digest(const struct work *work, const char *path);
/* The same for all runs that this process submits, and for no other. */
json_t *work_submitter(void);
