/* `--load`: who loads each file system. */
#pragma once

#include "base/text_index.h"
#include "store/jobs/job.h"
#include "store/views/totals.h"

struct load_row {
	char *path, *fs_type; /* as the group's first job saw it */
	bool is_shared;
	char *group; /* the value of the column that jobs are grouped by */
	size_t jobs;
	struct io_totals io;
	double time_share; /* of all groups' time on that file system */
	size_t last_job, position;
};

/* A zeroed one is empty. */
struct load_totals {
	ARRAY(struct load_row) rows;
	struct text_index keys;
};

/* A job may be added in parts, one after another. `serial` tells jobs apart, and is not 0. */
void load_add(struct load_totals *totals, const char *group, const struct job_row *job,
	      size_t serial);
/* Shared file systems come first, and then the most time. No job can be added afterwards. */
void load_sort(struct load_totals *totals);
void load_free(struct load_totals *totals);
