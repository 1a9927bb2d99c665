/* Where a trial may write, and the texts that would lead it elsewhere. */
#pragma once

#include "base/words.h"
#include "deploy/choices/plan.h"

/* Of a file that is searched for paths. */
#define LARGEST_TEXT_BYTES (1 << 20)

struct boundary {
	const struct plan *plan;
	const char *who;
	char *folder;	     /* of the user's that the job works in, resolved; or NULL */
	char *mirror, *copy; /* the private stand-ins for the root, and for that folder */
	struct words shared;
	struct error *error;
};

void boundary_free(struct boundary *boundary);
bool boundary_shares(const struct boundary *boundary, const char *path);
bool boundary_holds(const struct boundary *boundary, const char *path);
/* Fails for a path of the user's that is neither copied nor shared. `finder` is what named it. */
bool boundary_allows(const struct boundary *boundary, const char *path, const char *finder);
/* Where a path within the folder is for the steps. */
char *boundary_inside(const struct boundary *boundary, const char *path);
/* Makes a path outside the folder reachable from the copy, as by ../NAME. */
void boundary_link(const struct boundary *boundary, const char *path);
/* The text with its paths into the folder turned to the copy. With a finder, NULL for any other
 * path that is not allowed. */
char *boundary_redirect(const struct boundary *boundary, const char *text, const char *finder);
