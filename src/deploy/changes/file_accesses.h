/* The files that a run's profile shows it to have used, whatever its job file says. */
#pragma once

#include "deploy/runs/run_folder.h"

/* Each JSON object serves as a hash table from paths on the host. */
struct file_accesses {
	bool is_known;	/* the profile has file records */
	json_t *files;	/* read or written; see file_access_of */
	json_t *listed; /* folders that it listed */
	json_t *missed; /* paths that it only failed to find */
	json_t *found;	/* paths that existed before it; true if it did more than stat them */
	json_t *made;	/* see file_accesses_made; true for a new folder */
	json_t *kinds;	/* FOLDER/.SUFFIX for each file that it only read */
};

struct path_access {
	bool was_read, was_written;
	double size_bytes; /* when it was opened; 0 if that is not known */
};

/* `base` is the job's base folder, which every node shares. */
void file_accesses_load(struct file_accesses *accesses, const struct run_folder *run,
			const char *base);
/* All zeroes for a file that the run did not use. The path must have no symbolic link. */
struct path_access file_access_of(const struct file_accesses *accesses, const char *path);
/* Whether the run created, replaced or removed it, something in it, or a folder above it. */
bool file_accesses_made(const struct file_accesses *accesses, const char *path);
/* Whether the run read files with that suffix from that folder, and so would read this one. */
bool file_accesses_reads_its_kind(const struct file_accesses *accesses, const char *path);
void file_accesses_free(struct file_accesses *accesses);
