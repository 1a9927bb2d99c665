/* The folders around a job. A profile has an opened file under the name that its links led to, so
 * the links themselves must be looked for. */
#pragma once

#include "model/legacy.h"

struct nearby {
	char *folder;	 /* the working folder, without links; NULL if each run gets its own */
	json_t *entries; /* the names in it, as keys; NULL if there are too many */
	/* As keys: true for the folders within it, and false for those on the way to it and to the
	 * paths that its small files or the caller's variables name. */
	json_t *folders;
};

/* `folder` may be NULL. Hidden names are passed over. */
void nearby_find(struct nearby *nearby, const char *folder);
/* Adds each folder above the path to such a set. */
void nearby_add_parents(json_t *folders, const char *path);
void nearby_free(struct nearby *nearby);
