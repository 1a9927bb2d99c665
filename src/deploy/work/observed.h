/* The files that a run was seen to use, whatever its job file says. */
#pragma once

#include "deploy/run_folder.h"

struct observed {
	bool is_known;	/* the profile has its files */
	json_t *files;	/* by path on the host, as below */
	json_t *listed; /* the folders that it listed, as keys */
	json_t *missed; /* the paths that it only failed to find, as keys */
	/* What was there before it, by path: whether it did more to it than stat it. */
	json_t *found;
	json_t *made;  /* as keys, for observed_made; true for a new folder */
	json_t *kinds; /* FOLDER/.SUFFIX of each file that it only read, as keys */
};

struct observed_file {
	bool was_read, was_written;
	double size_bytes; /* when it was opened; 0 if that is not known */
};

/* `home` is the job file's folder, which every node shares. */
void observed_load(struct observed *observed, const struct run_folder *run, const char *home);
/* All zeroes for one that the run did not use. The path has no symbolic link. */
struct observed_file observed_file(const struct observed *observed, const char *path);
/* Whether the run made, replaced or removed it, something in it, or a folder above it. */
bool observed_made(const struct observed *observed, const char *path);
/* Whether the run took in such files from that folder, so that it would take this one too. */
bool observed_reads_its_kind(const struct observed *observed, const char *path);
void observed_free(struct observed *observed);
