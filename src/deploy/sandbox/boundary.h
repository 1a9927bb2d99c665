/* Where a pilot or a trial may write, and the paths in a text that would lead it elsewhere. */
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
	char *folder;	     /* the user's folder that the job works in, resolved; or NULL */
	char *mirror, *copy; /* what stands for / in the sandbox, and what stands for that folder */
	struct words shared;
	struct error *error;
};

void boundary_free(struct boundary *boundary);
bool boundary_shares(const struct boundary *boundary, const char *path);
bool boundary_holds(const struct boundary *boundary, const char *path);
/* Fails for a path of the user's that is neither copied nor shared. `origin` is what named it. */
bool boundary_allows(const struct boundary *boundary, const char *path, const char *origin);
/* Where the steps see a path that is inside the folder. */
char *boundary_inside(const struct boundary *boundary, const char *path);
/* Makes a path outside the folder reachable from the copy, as in ../NAME. */
void boundary_link(const struct boundary *boundary, const char *path);
/* Redirects the text's paths from the folder to the copy. If `origin` is given, it also checks the
 * other paths, and returns NULL for one that is not allowed. */
char *boundary_redirect(const struct boundary *boundary, const char *text, const char *origin);
