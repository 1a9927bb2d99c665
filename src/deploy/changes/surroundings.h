/*
 * The folders in and around a job's working folder. A profile records an opened file under its
 * resolved path, so whorl has to search these for symbolic links that have changed.
 */
#pragma once

#include "base/text_list.h"
#include "model/json.h"

struct surroundings {
	char *folder;	   /* the working folder, resolved; NULL if each run gets its own */
	text_list entries; /* the names in it; a null list if there are too many */
	/*
	 * A hash table from paths: true for the folders inside it; false for its parents, and for
	 * those of the paths that its small files or the user's variables name.
	 */
	json_t *folders;
};

/* `folder` may be NULL. Hidden names are skipped. */
void surroundings_find(struct surroundings *surroundings, const char *folder);
/* Adds each folder above the path to such a table. */
void surroundings_add_parents(json_t *folders, const char *path);
void surroundings_free(struct surroundings *surroundings);
