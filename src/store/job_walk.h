/* Lists the folders in which a job's files could be. It makes no system call for any one file. */
#pragma once

#include <sys/types.h>

#include "base/array.h"
#include "base/error.h"
#include "store/job_id.h"

struct walked_file {
	char *path;
	const char *name; /* the end of the path */
	bool is_in_shard;
	bool is_exposed; /* in or below a shared folder, so another user may have planted it */
};

struct folder_identity {
	dev_t device;
	ino_t inode;
};

struct job_walk {
	const struct job_id *id;
	bool is_shallow;       /* only the folder itself */
	bool enters_every_job; /* also the folders that %j named for other jobs */

	ARRAY(struct walked_file) files;
	bool met_store, left_jobs_out;
	ARRAY(struct folder_identity) linked;
};

/* Fails only if the folder itself cannot be read. */
bool job_walk_run(struct job_walk *walk, const char *folder, struct error *error);
void job_walk_free(struct job_walk *walk);
/*
 * If the name is that of a task's mark, returns the task's own id and sets the task's id in the
 * array. Otherwise it returns NULL.
 */
char *job_walk_read_mark(const char *name, char **array_id);
