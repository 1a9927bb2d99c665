/* What is asked of the planner, and what it decides about one run. */
#pragma once

#include "deploy/config/site.h"
#include "deploy/planner/history.h"

/* A run's part in a two-stage deployment. */
struct plan_stage {
	enum {
		STAGE_NONE,
		STAGE_FIRST,
		STAGE_SECOND,
		STAGE_COPY, /* a second stage that is restored from the first one's checkpoint */
	} role;
	bool may_retry;	   /* it is resubmitted if it runs out of memory */
	double patience_s; /* how long a first stage stays frozen */
	const char *first_run, *profiling_partition;
};

/* The planner's input. What it points to must outlive the plan. */
struct plan_request {
	const struct job_file *job;
	const struct site *site;
	const struct history *history;
	enum scheduler_kind forced_scheduler; /* may be null */
	enum run_purpose purpose;
	struct plan_stage stage;
	bool is_light;	 /* the run is recorded with --light */
	double cutoff_s; /* each step is ended after this long; NAN for never */
};

/* A request on one partition: the input that all choices share. */
struct plan_candidate {
	const struct plan_request *request;
	const struct job_file *job;
	const struct earlier_run *baseline; /* the run to plan from, or NULL */
	const struct site_partition *partition;
	const struct target *target;
	const struct scheduler *scheduler;
};

/* What the choices have to say to the user. */
struct plan_notes {
	struct run_reasons reasons;
	text_list unmet; /* what the job requests and the partition does not have */
	text_list warnings;
};

struct plan_container {
	const struct runtime *runtime;	/* NULL without a container */
	const struct site_image *entry; /* in the catalog, or NULL */
	char *image;			/* a path or a URL; NULL if it is built */
};

struct plan_layout {
	int ranks, threads; /* of a step that sets none */
	int nodes, tasks_per_node, cpus_per_task;
	bool is_loose; /* the size of a node is unknown, so the scheduler places the ranks */
	bool has_open_threads;	/* see layout_leaves_threads_open */
	bool is_oversubscribed; /* it has more threads than cores */
};

struct plan_binding {
	enum cpu_binding ranks;
	bool pins_threads;   /* with OMP_PLACES */
	bool unpins_threads; /* overrides any OMP_PLACES in the user's shell */
};

/* A limit that is not set is NAN. */
struct plan_limits {
	int gpus; /* per node, as is the memory */
	double memory_bytes, time_s;
	double cutoff_s; /* after which the script itself ends a step */
};

struct plan {
	struct plan_request request;
	const struct earlier_run *baseline;
	const struct site_partition *partition;
	const struct scheduler *scheduler;
	struct plan_container container;
	struct plan_layout layout;
	struct plan_binding binding;
	const struct site_storage *storage; /* for the working folder, or NULL */
	struct run_prediction prediction;
	struct plan_limits limits;
	bool can_checkpoint; /* of a first stage */
	struct plan_notes notes;
};

/* Sets one of the reasons, as in plan_explain(notes, Ranks, "%d, as requested", ranks). */
#define plan_explain(notes, topic, ...)                                                            \
	plan_replace_reason(&(notes)->reasons.topic, alloc_printf(__VA_ARGS__))
void plan_replace_reason(char **reason, char *text);
void plan_print_warnings(const struct plan *plan);
/* Leaves it all zeroes. */
void plan_free(struct plan *plan);

/* What a run's folder stores of it. Without a workload, the record has no digests. */
struct run_record plan_record(const struct plan *plan, const struct workload *workload);
bool plan_has_image_of(const struct plan *plan, const struct earlier_run *past);
bool plan_has_step(const struct plan *plan,
		   bool (*matches)(const struct plan *plan, const struct job_step *step));
/* The program that builds or pulls the plan's image. It must have a container. */
const char *plan_builder(const struct plan *plan);

/* False for this machine. */
bool has_queue(const struct scheduler *scheduler);
bool launches_with_srun(const struct scheduler *scheduler, const struct site_partition *partition);

/* The CPUs that the job requests on each node. */
double layout_node_cpus(const struct plan_layout *layout);
int layout_step_ranks(const struct plan_layout *layout, const struct job_step *step);
int layout_step_threads(const struct plan_layout *layout, const struct job_step *step);
/* Whether the step gets a thread for each CPU that it may run on, as it would without whorl. */
bool layout_leaves_threads_open(const struct plan_layout *layout, const struct job_step *step);
