/* Replaces the profiles of one job by their shrunk forms. */
#pragma once

#include <sys/stat.h>

#include "base/error.h"
#include "model/libraries.h"

/* A file that is being written has this in front of its name. */
#define SHRINK_TEMPORARY ".whorl-shrink-"

struct aged_file {
	char *path;
	struct stat status;
	char *job; /* the same for all of a job's profiles */
};

/* A shrunk profile has the sticky bit, which also keeps systemd-tmpfiles from removing it. */
static inline bool aged_file_is_shrunk(const struct aged_file *file)
{
	return file->status.st_mode & S_ISVTX;
}

/*
 * The files are the caller's own, and sorted by path. It changes none unless it can analyse all.
 * It adds the bytes that it saved to `saved_bytes`.
 */
bool shrink_job(const struct aged_file *files, size_t count, const struct libraries *libraries,
		double *saved_bytes, struct error *error);
