/* The files that a run's profile shows it to have used, whatever its job file says. */
#pragma once

#include "base/text_index.h"
#include "deploy/runs/run_folder.h"

struct path_access {
	char *path; /* on the host */
	bool was_read, was_written, was_listed;
	bool was_missed;  /* a lookup failed, and nothing else was done with it */
	bool was_found;	  /* it existed before the run */
	bool was_handled; /* it was found, and the run did more than stat it */
	bool was_made;	  /* the run created, replaced or removed it, or something in it */
	bool is_new_folder;
	double size_bytes; /* when it was opened; 0 if that is not known */
};

struct file_accesses {
	bool is_known; /* the profile has file records */
	ARRAY(struct path_access) paths;
	struct text_index positions; /* in `paths` */
	struct text_index kinds;     /* FOLDER/.SUFFIX for each file that it only read */
};

/* `base` is the job's base folder, which every node shares. */
void file_accesses_load(struct file_accesses *accesses, const struct run_folder *run,
			const char *base);
/* All zeroes for a file that the run did not use. The path must have no symbolic link. */
struct path_access file_access_of(const struct file_accesses *accesses, const char *path);
/* Whether the run read or wrote it. */
bool file_accesses_moved_data(const struct file_accesses *accesses, const char *path);
/* Whether it `was_made`, or lies in a new folder. */
bool file_accesses_made(const struct file_accesses *accesses, const char *path);
/* Whether the run read files with that suffix from that folder, and so would read this one. */
bool file_accesses_reads_its_kind(const struct file_accesses *accesses, const char *path);
void file_accesses_free(struct file_accesses *accesses);
