/*
 * Points the paths in a pilot's or a trial's text at a copy of its working folder, and refuses
 * paths to the user's other data. This is a best effort: it sees only literal paths, and confines
 * nothing. script/confinement.c does that. For a job that works in /home/u/job and reads ../data:
 *
 *     /home/u/job          work_dir
 *     ROOT                 sandbox_root, in the run's folder
 *     ROOT/home/u/job      work_copy, where the steps run
 *     ROOT/home/u/data     a symbolic link to /home/u/data
 */
#pragma once

#include "base/words.h"
#include "deploy/planner/plan.h"
#include "deploy/scan/words.h"

/* Larger files are not searched for paths. */
#define LARGEST_TEXT_BYTES (1 << 20)
#define PATH_ENDS WORD_SEPARATORS "*?[]"

struct boundary {
	const struct plan *plan;
	const char *purpose; /* "pilot" or "trial" */
	char *work_dir;	     /* resolved; NULL if each run gets a new folder, which needs no copy */
	char *sandbox_root, *work_copy;
	/* The job file's `shared` paths. whorl takes the user's word that the job only reads them.
	 */
	struct words used_in_place;
	struct error *error;
};

void boundary_free(struct boundary *boundary);
bool boundary_is_used_in_place(const struct boundary *boundary, const char *path);
bool boundary_is_in_work_dir(const struct boundary *boundary, const char *path);
/* Fails for user data that is neither copied nor used in place. `named_by` is as in "step 2". */
bool boundary_check_path(const struct boundary *boundary, const char *path, const char *named_by);
/* The path under which the steps see the copy of a path in work_dir. */
char *boundary_path_in_copy(const struct boundary *boundary, const char *path);
/* Makes a path outside work_dir reachable from the copy, as in ../NAME. */
void boundary_make_symlinks(const struct boundary *boundary, const char *path);
/* Returns the text with each absolute path in work_dir replaced by that of its copy. */
char *boundary_rewrite(const struct boundary *boundary, const char *text);
/* Checks each path in the text, and makes the symbolic links that the relative ones need. */
bool boundary_check_and_link(const struct boundary *boundary, const char *text,
			     const char *named_by);
