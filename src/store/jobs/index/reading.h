/* Reads the files that the index lacks. */
#pragma once

#include "store/jobs/index/changes.h"

struct unread_file {
	int64_t number; /* as its name suggests */
	struct origin_change *change;
	const struct listed_file *file;
};

typedef ARRAY(struct unread_file) unread_file_list;

/* Sorted by number, so that neighbours belong in the same segment. */
unread_file_list reading_list_unread(const struct store_changes *changes);
/* A file that has changed again, or fails for a passing reason, leaves its origin to be reread. */
void reading_add_sources(const struct open_store *store, const struct unread_file *files,
			 size_t count, source_list *sources);
