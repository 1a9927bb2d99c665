/* A profile's files: a row for each that the application used, with its paths and its mount. */
#pragma once

#include "analysis/files/callers.h"

/*
 * The last component of a folded row's path. Such a row sums those files of one directory for
 * which the recorder had no room.
 */
#define FOLDED_NAME "*"

struct file_row {
	uint32_t name;
	/* Equal in rows that are one file under several names: the first one's index. */
	uint32_t content;
	uint32_t first_use, use_count; /* in the table's `uses` */
};

struct file_table {
	const struct profile *profile;
	bool is_unsampled; /* the job has too few CPU samples to time its calls */
	ARRAY(struct file_row) rows;
	ARRAY(const struct profile_use *) uses; /* by row */
	const struct profile_mount **mounts;	/* by name; NULL where unknown */
	uint64_t *keys; /* by name: equal where names have the same path and mean the same file */
	const char **programs; /* by process: its program or script */
	const char **gaps; /* by process: why some of its reads and writes were not seen, or NULL */
	const char **metadata_gaps;  /* the same for its other calls */
	struct file_callers callers; /* none until file_table_add_callers */
};

/* Why the profile has nothing by file, or NULL. */
const char *file_table_absence(const struct profile *profile);
void file_table_init(struct file_table *table, const struct profile *profile);
/* The table borrows the tree. */
void file_table_add_callers(struct file_table *table, const struct code_paths *tree);
void file_table_free(struct file_table *table);
/* The same time, or NAN if it rests on too few samples. */
double file_table_time_s(const struct file_table *table, double time_s);

#define file_each_use(use, table, row)                                                             \
	for (const struct profile_use *const *(use) = (table)->uses.items + (row)->first_use;      \
	     (use) < (table)->uses.items + (row)->first_use + (row)->use_count; (use)++)

/* Of all processes together. `failed` gets the calls that failed, and may be NULL. */
void file_row_usage(const struct file_table *table, const struct file_row *row, struct usage *done,
		    struct usage *failed);
/* Whether some calls are in no row, because their records were lost. */
bool file_table_lost_calls(const struct file_table *table);
/* The remainder: the calls and bytes that are in the threads' totals but in no row. */
bool file_table_remainder(const struct file_table *table, struct usage *done,
			  uint64_t *failed_calls);

static inline const struct profile_name *file_name(const struct file_table *table, int64_t name)
{
	return &table->profile->names.items[name - 1];
}

bool file_is_folded(const struct file_table *table, int64_t name);

/* The folded rows, and their calls, failed ones included. */
struct file_folding {
	double directories, calls;
};

struct file_folding file_table_folding(const struct file_table *table);

/* As the job saw it, in bytes that need not be UTF-8. */
char *file_path(const struct file_table *table, int64_t name);
/* NULL where unknown. */
char *file_host_path(const struct file_table *table, int64_t name);

/* Whether `fetched_bytes` shows the mount's page cache misses. `mount` may be NULL. */
bool mount_tells_cache_hits(const struct profile_mount *mount);
/* The bytes that reads took from the page cache, or NAN. */
double file_cached_bytes(const struct profile_mount *mount, const struct usage *usage);
