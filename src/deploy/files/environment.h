/*
 * The values of a job's `environment` may be secrets, so they are in no file and on no command
 * line. They travel in the environment, under names that no launcher or runtime acts on.
 */
#pragma once

#include <stdio.h>

#include "model/legacy.h"

/* Those that no parameter overrides. */
json_t *environment_of(const json_t *job);
/* The names under which they travel, or NULL if there are none. */
char *environment_carriers(const json_t *job, char separator);
/* Puts them into this process's environment, for a submission to pass on. */
void environment_export(const json_t *job);
/* As commands of a shell. */
void environment_print(const json_t *job, FILE *stream);
