/* A finding about files. A new one is a file here and a row in rule.c. */
#pragma once

#include "analysis/findings/files/io_cost.h"

struct file_rule {
	const char *id;
	void (*prepare)(struct io_cost *cost); /* may be NULL */
	/* Is called once for each file. What it attributes, later rules do not see. */
	void (*examine)(struct used_file *file, struct io_cost *cost);
	/* Revises the cost after all files, for a rule that compares processes. May be NULL. */
	void (*revise)(struct io_cost *cost);
	/*
	 * Writes the summary and advice, and returns whether to raise the finding. `out` already
	 * has its cost, paths and evidence.
	 */
	bool (*describe)(const struct io_cost *cost, struct fingerprint_finding *out);
};

extern const struct file_rule failed_lookups_rule, fuse_image_rule, io_imbalance_rule,
	low_cache_use_rule, many_small_files_rule, metadata_storm_rule, misaligned_io_rule,
	overlapping_access_rule, random_io_rule, reopen_loop_rule, repeated_read_rule,
	small_io_rule, sync_storm_rule;

/* `application_s` is the wall time that costs are compared with. */
struct fingerprint_finding_list findings_of_files(const struct file_table *table,
						  const struct process_class *processes,
						  double application_s);
