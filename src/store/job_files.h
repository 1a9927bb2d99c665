/* Finds a job's files by their names, without opening any other job's. */
#pragma once

#include <sys/types.h>

#include "base/array.h"
#include "base/error.h"
#include "store/job_id.h"

struct named_job_file {
	char *path;
	uid_t owner;
};

typedef ARRAY(struct named_job_file) job_file_list;

enum job_search {
	/* In the store or below the folder, by any of its ids. An array has all its tasks. */
	JOB_SEARCH_WIDE,
	/* In the very folder that the job writes to, by its own id. */
	JOB_SEARCH_OWN,
};

/*
 * Gives the files named JOB.*, with any extension, sorted by path.
 * Of a shared folder's files it takes those of one user, and the caller's if there are any. If no
 * profile is named for the job, it gives those whose names say nothing of their job.
 */
bool job_files_find(const char *folder, const struct job_id *id, enum job_search search,
		    job_file_list *files, struct error *error);
void job_files_free(job_file_list *files);
bool job_file_is_profile(const char *path);
/* Whether the name is JOB.STEP.NODE.whorl, with a job id that starts with a number. */
bool job_file_has_job_id(const char *name);
