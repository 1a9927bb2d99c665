/*
 * The client of a batch scheduler: the only code that knows its directives, commands, output and
 * environment variables. A new scheduler is a file here and a row in table.h.
 */
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "base/words.h"
#include "host/schedulers/batch_job.h"

enum queue_state {
	QUEUE_GONE,
	QUEUE_WAITING,
	QUEUE_RUNNING,
	QUEUE_UNKNOWN, /* the scheduler does not answer */
};

/* What a job script asks for. A NULL text, or a limit that is not above 0, is left out. */
struct batch_request {
	const char *name, *partition, *account, *hosts;
	int nodes, tasks_per_node, cpus_per_task, gpus_per_node;
	bool scheduler_places_ranks; /* the scheduler may put the tasks on any nodes; `nodes` counts
					tasks */
	bool counts_cores;	     /* a CPU means a whole core, not a hardware thread */
	bool forbids_requeue;
	double node_memory_bytes, time_s;
	const char *output, *errors;
	const char *mail_to;
	bool mails_at_begin, mails_at_end, mails_at_failure;
};

struct submission {
	const char *script, *folder;
	const char *log; /* within the folder; NULL if the script names its own */
};

struct scheduler {
	const char *name;

	/* The prefix of a directive, such as #SBATCH. Both are NULL for this machine. */
	const char *directive;
	void (*write_directives)(const struct batch_request *request, FILE *script);
	/* Returns the job's id. */
	char *(*submit)(const struct submission *submission, struct error *error);
	enum queue_state (*state)(const char *id);
	bool (*cancel)(const char *id, struct error *error);

	/* Each of the following may be NULL. */

	/* Ends the processes that a finished job left behind, where the scheduler does not. */
	void (*clear)(const char *id);
	/* Whether the scheduler would accept the script now. */
	bool (*test_submit)(const char *script, struct error *error);
	/* NAN if the scheduler does not answer promptly. */
	double (*time_limit_s)(const char *id);

	const char *id_variable, *name_variable, *partition_variable;
	/* Reads what else the environment says of the job. */
	void (*read_job)(struct batch_job *job, const struct words *environment);
};

/* The rest serves the clients. */

/* Writes one directive, unless `value` is NULL. */
void scheduler_put(FILE *script, const char *directive, const char *option, const char *value);
/* The same for a time limit as H:MM:SS, unless there is none. */
void scheduler_put_time(FILE *script, const char *directive, const char *option, double seconds);
double scheduler_mebibytes(double bytes);
/* Runs a command and returns its output, or NULL. */
char *scheduler_run(char *const command[], struct error *error);
/* As scheduler_run, where only success matters. */
bool scheduler_call(char *const command[], struct error *error);
/* Runs a command that submits a job. Returns the id that it prints, which ends at one of `ends`. */
char *scheduler_submit(char *const command[], const char *folder, const char *input,
		       const char *ends, struct error *error);
/* NAN if the variable is not set, or is not a number. */
double scheduler_number(const struct words *environment, const char *name);
