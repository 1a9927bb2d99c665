/* Recovers the rule or process from the job names that workflow managers generate. */
#pragma once

/* The rule or process that a batch job's name stands for, or else the name. NULL gives NULL. */
char *workflow_name_of_job(const char *name);
/* The rule of a job that Snakemake named by its run's UUID. Either text may be NULL. Or NULL. */
char *workflow_rule_of_job(const char *comment, const char *submit_line);
