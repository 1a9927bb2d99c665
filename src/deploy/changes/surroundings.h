/*
 * The folders in and around a job's working folder. A profile records an opened file under its
 * resolved path, so whorl has to search these for symbolic links that have changed.
 */
#pragma once

#include "base/text_list.h"

struct surroundings {
	char *folder;	   /* the working folder, resolved; NULL if each run gets its own */
	text_list entries; /* the names in it; a null list if there are too many */
	text_list inner;   /* that folder and those inside it, the nearest first */
	/* Its parents, and those of the paths that its small files or the user's variables name. */
	text_list outer;
};

/* `folder` may be NULL. Hidden names are skipped. */
void surroundings_find(struct surroundings *surroundings, const char *folder);
void surroundings_free(struct surroundings *surroundings);
