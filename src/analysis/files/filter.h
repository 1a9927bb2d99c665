/* Selects the file uses that a query covers. */
#pragma once

#include "analysis/files/table.h"

/* A use must match one word of each list that is not empty. A zeroed filter passes everything. */
struct file_filter {
	struct words paths;	    /* shell patterns; a directory stands for all below it */
	struct words processes;	    /* patterns of programs, or pids */
	struct words mounts, types; /* patterns of mount points, and of file systems */
};

bool file_filter_is_empty(const struct file_filter *filter);
bool file_filter_takes_name(const struct file_filter *filter, const struct file_table *table,
			    int64_t name);
bool file_filter_takes_process(const struct file_filter *filter,
			       const struct profile_process *process, const char *script);
void file_filter_free(struct file_filter *filter);
