/* From a plan to what is asked of its scheduler. The schedulers' clients are in host/schedulers. */
#pragma once

#include "deploy/choices/plan.h"
#include "host/schedulers/table.h"

/* The plan's scheduler must have directives. */
void scheduler_write_directives(const struct plan *plan, FILE *script);
/* For a directive. Jobs whose names differ get different ones. */
char *scheduler_job_name(const struct plan *plan);
const char *scheduler_partition(const struct plan *plan);
/* Of a key under `log` or `mail`, which only the job itself has. NULL where there is none. */
const char *scheduler_own_setting(const struct plan *plan, const char *key);

/* own_launcher.c */
/* The name of a launcher that the step calls itself, or NULL. */
char *scheduler_own_launcher(const struct document *job, const json_t *step);
/* Refuses a step in which each rank would call one. */
bool scheduler_check_steps(const struct document *job, struct error *error);

/* launcher.c */
bool scheduler_uses_srun(const struct plan *plan);
bool scheduler_starts_with_srun(const struct plan *plan, const json_t *step);
/* Returns whether the step has one. */
bool scheduler_write_launcher(const struct plan *plan, const json_t *step, FILE *script);
