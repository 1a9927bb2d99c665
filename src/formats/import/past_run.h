/* What another tool's accounts tell of one run. What they do not is NAN or NULL. */
#pragma once

#include "base/array.h"
#include "model/legacy.h"

struct past_run {
	const char *source;
	char *id, *name, *user, *partition, *cpu_model;
	char *name_prefix; /* of a name that was cut short */
	enum job_state state;
	bool peak_is_lower_bound, peak_is_upper_bound;
	bool is_script_only; /* it had no step but its batch script */
	bool lacks_rule;     /* Snakemake submitted it, and nothing tells for which rule */
	struct past_figures {
		double wall_s, exit_code, nodes, tasks;
		double user_s, system_s, cores_busy;
		double peak_bytes, task_peak_bytes, node_peak_bytes;
		double read_bytes, write_bytes;
		double requested_cpus, requested_gpus, requested_bytes, time_limit_s;
	} is;
};

struct past_runs {
	ARRAY(struct past_run) runs;
	size_t unstarted; /* jobs that never ran */
	size_t untimed;	  /* those of them that may have run after all */
	size_t strays;	  /* steps whose job has no row */
	size_t named_by_path;
};

struct past_run past_run_new(const char *source);
void past_run_free(struct past_run *run);
/* Keys that no import can fill are left out, which reads as null. */
json_t *past_run_fingerprint(const struct past_run *run);
void past_runs_free(struct past_runs *history);
