/*
 * Sorts records by user in bounded memory. One process adds them to an unnamed file, and another
 * reads back one user's at a time, so that it never holds what belongs to a second user.
 */
#pragma once

#include <sys/types.h>

#include "base/array.h"
#include "base/error.h"
#include "base/text_index.h"

typedef ARRAY(char) spool_bytes;

struct spool_user {
	char *name;
	size_t jobs;	     /* for the writer to count in */
	spool_bytes pending; /* while writing */
	ARRAY(off_t) chunks; /* while reading */
};

struct row_spool {
	FILE *file;
	struct text_index numbers;
	ARRAY(struct spool_user) users;
	size_t pending_bytes;
};

bool row_spool_open(struct row_spool *spool, struct error *error);
void row_spool_free(struct row_spool *spool);

/* Adds the user if necessary. The result is valid until the next call. */
struct spool_user *row_spool_user(struct row_spool *spool, const char *name);
void row_spool_add(struct row_spool *spool, struct spool_user *user, const char *bytes,
		   size_t size);
bool row_spool_flush(struct row_spool *spool, struct error *error);

/* For the reader: finds the users, and where their records are. */
bool row_spool_scan(struct row_spool *spool, struct error *error);
/* Appends all of the user's bytes, in the order in which they were added. */
bool row_spool_read(const struct row_spool *spool, const struct spool_user *user,
		    spool_bytes *bytes, struct error *error);
