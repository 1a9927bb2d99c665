/* The best-effort jobs of a node: starts those that wait, and throttles those that run. */
#pragma once

#include "base/text_index.h"
#include "control/colocate/admission.h"
#include "control/colocate/job.h"
#include "control/colocate/throttle.h"
#include "formats/metrics.h"

/* What the queue needs to know about the governed containers that are running. */
struct foreground {
	double capacity_cores, load_cores;
	bool has_unmeasured;	/* the load of some container is not known yet */
	const char *sensitive;	/* the name of a memory-sensitive container, or NULL */
	const char *violator;	/* the name of one that misses its goal despite enough quota */
	bool has_new_violation; /* in this tick */
	ARRAY(const struct cpu_cgroup *) cgroups;
};

enum job_progress {
	PROGRESS_WAITING,
	PROGRESS_STARTED,
	PROGRESS_ENDED,
};

/* Once a job has started, this is saved in jobs.json, so that no name runs twice. */
struct queued_job_state {
	char *name;
	enum job_progress progress;
	enum admission logged_hold; /* while waiting: the last reason that was logged */
	char *cgroup;		    /* once started */
	double exit_code;	    /* once ended; NAN if it is not known */
};

struct job_queue {
	struct undo_log *undo;
	const char *resctrl_root;
	const struct best_effort_settings *settings;
	ARRAY(struct queued_job_state) records;
	struct text_index record_index;
	ARRAY(struct best_effort_job *) running;
	struct throttle throttle;
	struct resctrl_group resctrl;
	double last_tick_s, next_start_s, ended_cpu_s;
	long node_cpus;
	double idle_free_bytes; /* the available memory when no job was running */
};

bool job_queue_open(struct job_queue *queue, struct undo_log *undo, const char *resctrl_root,
		    struct error *error);
/* The first call adopts an earlier governor's jobs. The settings must last until the next call. */
void job_queue_configure(struct job_queue *queue, const struct best_effort_settings *settings);
void job_queue_tick(struct job_queue *queue, const struct foreground *foreground);
void job_queue_add_metrics(const struct job_queue *queue, struct metric_set *set);
void job_queue_close(struct job_queue *queue);
