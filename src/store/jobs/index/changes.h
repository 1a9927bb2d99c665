/* Finds what has changed in a store since a catalog was written, without opening any profile. */
#pragma once

#include <sys/stat.h>

#include "base/error.h"
#include "store/jobs/index/catalog.h"
#include "store/jobs/index/owners.h"
#include "store/jobs/index/source.h"

/* An origin with this before its name is a file of the ledger. No folder's path starts so. */
#define LEDGER_ORIGIN ".accounting/"

struct open_store {
	const char *path; /* of the folder */
	int folder;
	const char *only; /* if not NULL, the one file in it that counts */
	int ledger;	  /* or -1 */
	const struct libraries *libraries;
	struct file_owners *owners;
};

struct listed_file {
	char *name;
	uint64_t stamp;
	bool is_indexed;
};

/* An origin that is new, gone or different. */
struct origin_change {
	struct index_origin now; /* its range is empty until the update has seen its sources */
	ARRAY(struct listed_file) files; /* all that it has now, sorted by name */
	bool is_gone;
	bool has_same_files;
	bool is_shared; /* users may plant files in it. For root, that is any folder. */
};

struct store_changes {
	ARRAY(struct origin_change) origins; /* sorted by path */
	size_t profiles;     /* in those origins. Other programs' JSON files do not count. */
	source_list running; /* summaries of running jobs, which change too often to be indexed */
	/* The folders that could not be read, other than other users' own. */
	size_t unreadable_folders;
	struct error first_failure;
};

/* Changes whenever the file does, or is replaced. */
uint64_t changes_stamp(const struct stat *status, uint64_t salt);
void changes_find(struct store_changes *changes, const struct open_store *store,
		  const struct catalog *catalog);
struct origin_change *changes_origin(const struct store_changes *changes, const char *path);
struct listed_file *changes_file(const struct origin_change *change, const char *name);
void changes_free(struct store_changes *changes);
