/* Recognises job names that do not identify what a batch job does. */
#pragma once

#include <stdbool.h>

/* Snakemake names all jobs of a run by one UUID, after any prefix. It may be cut short by a +. */
bool job_name_is_run_id(const char *name);
/* That, or what a scheduler calls a job that was given no name. */
bool job_name_is_generic(const char *name);
/* Whether the path is that of a scheduler's copy of a batch script, which has lost its name. */
bool job_script_is_spooled(const char *path);
