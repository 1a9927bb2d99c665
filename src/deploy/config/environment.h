/*
 * The values of a job's `environment` may be secrets, so whorl puts them in no file and on no
 * command line. They reach the job as environment variables with a prefix, so that no launcher or
 * container runtime on the way acts on them.
 */
#pragma once

#include <stdio.h>

#include "deploy/config/job.h"

/* The variables that no parameter overrides. */
variable_list environment_of(const struct job_file *job);
/* Their names with the prefix, or NULL if there are none. */
char *environment_prefixed_names(const struct job_file *job, char separator);
/* Sets them in this process, for the submission to pass on. */
void environment_export(const struct job_file *job);
/* Prints them as shell commands. */
void environment_print(const struct job_file *job, FILE *stream);
