/* Changes to a job by the name of a key: those of --set, and those of a tuning trial. */
#pragma once

#include "base/words.h"
#include "deploy/config/job.h"

#define ENVIRONMENT_PREFIX "environment."
#define PARAMETERS_PREFIX "parameters."
#define RESOURCES_PREFIX "resources."

/* Each is NAME=VALUE, where NAME is a parameter, a variable of `environment`, or a key. */
bool overrides_apply(struct job_file *job, const struct words *overrides, struct error *error);
/* `key` is as in resources.ranks or parameters.size. Fails for a value of the wrong type. */
bool overrides_set(struct job_file *job, const char *key, const char *value, struct error *error);
/* Makes such a key null. It must not be a variable. */
void overrides_unset(struct job_file *job, const char *key);
/* Whether any text in a part of a job has $NAME or ${NAME} in it. */
bool overrides_refers_to(const struct schema *schema, const void *part, const char *name);
