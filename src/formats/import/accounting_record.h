/*
 * One run as another tool's accounting records describe it. An import may hold a million runs, so
 * each stays in this form, a tenth of a fingerprint's size, until it is written.
 */
#pragma once

#include "model/fingerprint.h"

/* What the records do not give is NAN or NULL. */
struct accounting_record {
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
struct accounting_records {
	ARRAY(struct accounting_record) runs;
	size_t unstarted;     /* jobs with no run time */
	size_t untimed;	      /* those of them whose state suggests that they did run */
	size_t orphan_steps;  /* steps whose job has no row */
	size_t named_by_path; /* Snakemake benchmarks with no rule name */
};

struct accounting_record accounting_record_new(const char *source);
void accounting_record_free(struct accounting_record *run);
/* Its fingerprint, without the keys that no import can fill, which read back as null. */
json_t *accounting_record_to_json(const struct accounting_record *run);
void accounting_records_free(struct accounting_records *records);
