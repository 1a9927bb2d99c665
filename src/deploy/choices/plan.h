/* Everything that is decided about one run, each with its reason. */
#pragma once

#include "deploy/choices/history.h"
#include "deploy/files/site.h"

enum purpose {
	PURPOSE_JOB,
	PURPOSE_PILOT, /* these two deliver no outputs, and send no mail */
	PURPOSE_TRIAL,
};

struct layout {
	int ranks, threads;	     /* of a step that names none */
	int nodes, slots, slot_cpus; /* what is asked for: `slots` on each node */
	bool is_loose; /* nothing tells how much a node holds, so the scheduler lays the ranks out
			*/
	const char *binding;
	bool pins_threads;     /* by OMP_PLACES */
	bool frees_threads;    /* from any OMP_PLACES of the user's shell */
	bool has_open_threads; /* see plan_leaves_threads_open */
};

/* Its part in a two-stage run. */
struct stage {
	enum {
		STAGE_NONE,
		STAGE_FIRST,
		STAGE_SECOND,
		STAGE_COPY, /* a second that goes on from the first one's checkpoint */
	} role;
	bool may_retry;	     /* if it outgrows its memory */
	bool can_checkpoint; /* of a first */
	double patience_s;   /* for which that stays frozen */
	const char *first_run, *profiling_partition;
};

struct plan {
	/* The caller fills in these, and they must outlive the plan. */
	const struct document *job;
	const struct site *site;
	const struct history *history;
	const char *forced_scheduler; /* may be NULL */
	enum purpose purpose;
	struct stage stage;
	bool is_light;	 /* its recording leaves system calls alone */
	double cutoff_s; /* after which a step is ended; NAN for never */

	const struct earlier_run *base;
	const json_t *partition;
	const struct target *target;
	const struct scheduler *scheduler;
	const struct runtime *runtime; /* NULL without a container */
	const json_t *entry;	       /* of the catalogue, or NULL */
	char *image;		       /* a path or an address; NULL if it is built */
	struct layout layout;
	int gpus;		     /* on each node */
	double memory_bytes, time_s; /* the limits, or NAN */
	const json_t *storage;	     /* of the working folder, or NULL */
	json_t *prediction;
	json_t *reasons;	  /* by topic */
	json_t *warnings, *lacks; /* the last is what the partition does not have */
};

/* The error's number is ERANGE if no partition keeps the job's deadline or budget. */
bool plan_make(struct plan *plan, struct error *error);
void plan_explain(struct plan *plan, const char *topic, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
/* What a run's folder keeps of it. */
json_t *plan_record(const struct plan *plan);
/* What tells later runs whether they do the same work. */
json_t *plan_content(const struct plan *plan, const struct work *work);
/* Whether the run had the image that the plan has. */
bool plan_has_image_of(const struct plan *plan, const struct earlier_run *past);
void plan_print_warnings(const struct plan *plan);
void plan_free(struct plan *plan);

/* The ranks of a step, and the threads of each. */
int plan_step_ranks(const struct plan *plan, const json_t *step);
int plan_step_threads(const struct plan *plan, const json_t *step);
/* Whether it gets a thread for each CPU that it may run on, as it would without whorl. */
bool plan_leaves_threads_open(const struct plan *plan, const json_t *step);
/* The library of the job's MPI, or "" if nothing tells. */
const char *plan_mpi_library(const struct plan *plan);
/* NULL where nothing tells. */
const char *plan_microarchitecture(const struct plan *plan);
