/* What is asked of the planner, and what it decides about one run. */
#pragma once

#include "deploy/config/site.h"
#include "deploy/planner/history.h"

/*
 * A run's part in a two-stage deployment. The first stage runs on a profiling partition until its
 * use is steady. The second is sized from that, and either starts again or is restored from a CRIU
 * checkpoint. After a checkpoint the first stage stays frozen until the restored run takes over.
 */
struct plan_stage {
	enum {
		STAGE_NONE,
		STAGE_FIRST,
		STAGE_SECOND,
		STAGE_RESTORED, /* a second stage that is restored from the first one's checkpoint
				 */
	} role;
	bool may_retry;		 /* it is resubmitted if it runs out of memory */
	double freeze_timeout_s; /* a frozen first stage resumes after this long */
	const char *first_run, *profiling_partition;
};

/* The planner's input. What it points to must outlive the plan. */
struct plan_request {
	const struct job_file *job;
	const struct site *site;
	const struct history *history;
	enum scheduler_kind forced_scheduler; /* SCHEDULER_UNSET if the site file decides */
	enum run_purpose purpose;
	struct plan_stage stage;
	bool is_light;	 /* the run is recorded with --light */
	double cutoff_s; /* each step is ended after this long; NAN for never */
};

/* One partition under consideration: the input of each choose_* function. */
struct plan_candidate {
	const struct plan_request *request;
	const struct job_file *job;
	const struct earlier_run *baseline; /* the run to plan from, or NULL */
	const struct site_partition *partition;
	const struct target *target;
	const struct scheduler *scheduler;
};

/* Explanations and warnings for the user. */
struct plan_notes {
	struct run_reasons reasons;
	text_list unmet;  /* what the job requests and the partition does not have */
	double shortfall; /* the sum, over the amounts among those, of the share that is missing */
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
	bool scheduler_places_ranks; /* because the size of a node is unknown */
	bool uses_all_cpus;	/* the thread count is not fixed: see layout_step_uses_all_cpus */
	bool is_oversubscribed; /* it has more threads than cores */
};

struct plan_binding {
	enum cpu_binding rank_binding;
	enum {
		THREADS_AS_INHERITED,
		THREADS_PINNED,	  /* with OMP_PLACES */
		THREADS_UNPINNED, /* overrides any OMP_PLACES in the user's shell */
	} thread_binding;
};

/* A memory or time limit that is not set is NAN. */
struct plan_limits {
	int gpus; /* per node, as is the memory; 0 for none */
	double memory_bytes, time_s;
	double cutoff_s; /* after which the script itself ends a step */
};

/* Variables from the findings of earlier runs. */
struct plan_remedies {
	variable_list applied, dropped;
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
	struct plan_remedies remedies;
	struct run_prediction prediction;
	struct plan_limits limits;
	bool can_checkpoint; /* of a first stage */
	struct plan_notes notes;
};

/*
 * `topic` is a member of struct run_reasons, which are capitalized like their keys in run.json:
 * plan_set_reason(notes, Ranks, "%d, as requested", ranks).
 */
#define plan_set_reason(notes, topic, ...)                                                         \
	plan_replace_reason(&(notes)->reasons.topic, alloc_printf(__VA_ARGS__))
void plan_replace_reason(char **reason, char *text);
/* Returns whether the job needs more than the partition has, and if so adds to the shortfall. */
bool plan_note_excess(struct plan_notes *notes, double needed, double available);
void plan_print_warnings(const struct plan *plan);
/* Leaves it all zeroes. */
void plan_free(struct plan *plan);

/* Builds the record for the run's folder. With a NULL workload, the input digests are omitted. */
struct run_record plan_record(const struct plan *plan, const struct workload *workload);
bool plan_has_same_image_name(const struct plan *plan, const struct earlier_run *past);
bool plan_has_step(const struct plan *plan,
		   bool (*matches)(const struct plan *plan, const struct job_step *step));
/* The program that builds or pulls the plan's image. It must have a container. */
const char *plan_builder(const struct plan *plan);

/* False for the local scheduler, which runs the job directly. */
bool has_queue(const struct scheduler *scheduler);
bool launches_with_srun(const struct scheduler *scheduler, const struct site_partition *partition);

/* The CPUs that the job requests on each node. */
double layout_node_cpus(const struct plan_layout *layout);
int layout_step_ranks(const struct plan_layout *layout, const struct job_step *step);
int layout_step_threads(const struct plan_layout *layout, const struct job_step *step);
/* Whether the step gets a thread for each CPU that it may run on, as it would without whorl. */
bool layout_step_uses_all_cpus(const struct plan_layout *layout, const struct job_step *step);
