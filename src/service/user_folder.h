/* A user's own place under the folder that all users share. */
#pragma once

#include "host/schedulers/batch_job.h"

/*
 * As output_folder. It makes the folders that %u and %j stand for, for this user alone. A shared
 * folder that is named with neither is a store, and the result is the job's shard in it.
 */
char *user_folder_claim(const char *pattern, const struct batch_job *batch);
