/* The result of a query about files: sorted groups of file uses. */
#pragma once

#include "analysis/files/columns.h"
#include "analysis/files/filter.h"

#define ANY_DEPTH SIZE_MAX

struct file_query {
	unsigned grouping; /* with BY_CONTENT, only files that pass between processes are listed */
	size_t depth;	   /* with BY_DIRECTORY: those below it go to their ancestor */
	struct file_filter filter;
	bool only_failed;
	const struct file_column
		*order; /* ties, and all if this is NULL, go by time, bytes and calls */
	size_t limit;	/* of entries; 0 for none */
};

struct file_entry {
	struct file_group group;
	char *text;	 /* what it is sorted by, */
	double ranks[4]; /* and then these, the greatest first */
};

struct file_listing {
	const struct file_table *table;
	const struct file_query *query;
	ARRAY(struct file_member) members;
	ARRAY(struct file_entry) entries; /* the remainder is one of them, unless it is left out */
	size_t entry_count;		  /* before the limit */
	bool omits_remainder;
	const char *gap; /* why some entry's calls and bytes are too low, or NULL */
};

void file_listing_init(struct file_listing *listing, const struct file_table *table,
		       const struct file_query *query);
/* Gathers the members and makes no entries, for those who need neither sums nor order. */
void file_listing_gather(struct file_listing *listing, const struct file_table *table,
			 const struct file_query *query);
/* Start with a zeroed `group`. Returns false after the last one. */
bool file_listing_next_group(const struct file_listing *listing, struct file_group *group);
void file_listing_free(struct file_listing *listing);
