/*
 * One run as another tool's accounting records describe it. An import may hold a million runs, so
 * each stays in this form, a tenth of a fingerprint's size, until it is written.
 */
#pragma once

#include "model/fingerprint.h"

/* What the records do not give is NAN or NULL. */
struct job_record {
	const char *source;
	char *id, *name, *user, *partition, *cpu_model;
	char *name_prefix; /* of a name that sacct truncated */
	enum job_state state;
	bool peak_is_lower_bound, peak_is_upper_bound;
	bool is_script_only; /* its only step was the batch script */
	bool lacks_rule;     /* Snakemake submitted it, but its rule is unknown */
	double wall_s, exit_code, nodes, tasks;
	double user_s, system_s, cores_busy;
	double peak_bytes, task_peak_bytes, node_peak_bytes;
	double read_bytes, write_bytes;
	double requested_cpus, requested_gpus, requested_bytes, time_limit_s;
};

/* The result of an import, with counts for its warnings. */
struct job_records {
	ARRAY(struct job_record) runs;
	size_t unstarted;     /* jobs with no run time */
	size_t untimed;	      /* those of them whose state suggests that they did run */
	size_t orphan_steps;  /* steps whose job has no row */
	size_t named_by_path; /* Snakemake benchmarks with no rule name */
};

struct job_record job_record_new(const char *source);
void job_record_free(struct job_record *run);
struct fingerprint *job_record_fingerprint(const struct job_record *run);
/* The fingerprint without the keys that no import can fill, which read back as null. */
json_t *job_record_to_json(const struct job_record *run);
void job_records_free(struct job_records *records);
