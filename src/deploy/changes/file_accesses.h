/* The files that a run's profile shows it to have used, whatever its job file says. */
#pragma once

#include "base/text_index.h"
#include "deploy/runs/run_folder.h"

struct path_access {
	char *path; /* on the host */
	bool was_read, was_written, was_listed;
	bool was_not_found;			    /* every lookup of it failed */
	bool existed_before, was_more_than_statted; /* the second implies the first */
	bool was_changed; /* the run created, replaced or removed it, or something in it */
	bool is_new_folder;
	double size_bytes; /* when it was opened; 0 if that is not known */
};

struct file_accesses {
	bool is_known; /* the profile has file records */
	ARRAY(struct path_access) paths;
	struct text_index positions; /* in `paths` */
	/* Has data/.h5 if the run read data/a.h5 and did not write it. */
	struct text_index read_suffixes;
};

/* `base` is the job file's `base`, by default its folder. Every node is taken to share it. */
void file_accesses_load(struct file_accesses *accesses, const struct run_folder *run,
			const char *base);
/* All zeroes for a file that the run did not use. The path must have no symbolic link. */
struct path_access file_access_of(const struct file_accesses *accesses, const char *path);
/* Whether the run read or wrote it. */
bool file_accesses_moved_data(const struct file_accesses *accesses, const char *path);
/*
 * Whether it `was_changed`, or lies in a folder that the run created. A folder that the run removed
 * needs no such rule, since each file in it was removed first.
 */
bool file_accesses_changed_by_run(const struct file_accesses *accesses, const char *path);
/* Whether the run read a file with the same suffix in the same folder. */
bool file_accesses_read_same_suffix(const struct file_accesses *accesses, const char *path);
void file_accesses_free(struct file_accesses *accesses);
