/* A new scheduler is a file here and a row in scheduler.c. */
#pragma once

#include "deploy/choices/plan.h"

enum queue_state {
	QUEUE_GONE,
	QUEUE_WAITING,
	QUEUE_RUNNING,
	QUEUE_SILENT, /* the scheduler does not answer */
};

struct submission {
	const char *script, *folder;
	const char *log; /* within the folder; NULL if the script names its own */
};

struct scheduler {
	const char *name, *directive;
	/* NULL for this machine, which has no queue. */
	void (*write_directives)(const struct plan *plan, FILE *script);
	/* Returns the job's id. */
	char *(*submit)(const struct submission *submission, struct error *error);
	enum queue_state (*ask)(const char *id);
	bool (*cancel)(const char *id, struct error *error);
	/* Ends what a job that has just gone left running. NULL where the scheduler does. */
	void (*clear)(const char *id);
	/* Whether it would take that script now. NULL where it cannot be asked. */
	bool (*would_take)(const char *script, struct error *error);
};

extern const struct scheduler slurm_scheduler, pbs_scheduler, torque_scheduler, lsf_scheduler,
	local_scheduler;

/* NULL for any other name. */
const struct scheduler *scheduler_named(const char *name);

/* Writes a directive, unless its value is NULL. */
void scheduler_put(const struct plan *plan, FILE *script, const char *before, const char *value);
/* For a directive. Jobs whose names differ get different ones. */
char *scheduler_job_name(const struct plan *plan);
const char *scheduler_partition(const struct plan *plan);
/* Of a key under `log` or `mail`, which only the job itself has. NULL where there is none. */
const char *scheduler_own_setting(const struct plan *plan, const char *key);
bool scheduler_mails_at(const struct plan *plan, const char *event);
/* The limit as H:MM:SS. It lasts until the next call, and is NULL if there is none. */
const char *scheduler_time(const struct plan *plan);
double scheduler_mebibytes(const struct plan *plan);
/* The id on the last line of a submission's answer that has one. It ends at one of `ends`. */
char *scheduler_id_in(const char *answer, const char *ends, struct error *error);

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
