/*
 * The values of the metrics, in shared memory that the daemon writes and its publisher reads. The
 * table has a fixed size, which bounds the number of label sets.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "model/meters.h"

#define JOB_ROWS 256
#define MOUNT_ROWS 32
/* The first row of each table collects all that do not fit elsewhere. */
#define OTHER_ROW 0
/* A job is still exported for this long after its end, so that a scrape sees its final values. */
#define JOB_ROW_LINGER_NS (120 * SECOND_NS)

struct metrics_row {
	_Atomic uint32_t changes; /* odd while the row is being reassigned */
	uid_t user;
	char job_id[JOB_ID_BYTES];
	int64_t since_unix_ns;
	int64_t recordings, idle_since_ns;
	uint64_t known, values[JOB_METERS];
	uint32_t used_mounts; /* a bit for each */
	uint64_t mounts[MOUNT_ROWS][MOUNT_METERS];
};

struct metrics_table {
	int64_t since_unix_ns;
	uint64_t recordings, begun, refused, queued_bytes;
	_Atomic uint32_t mount_count;
	struct mount_row {
		uint64_t device;
		char point[128], type[32];
		uint64_t values[MOUNT_METERS];
	} mounts[MOUNT_ROWS];
	struct metrics_row jobs[JOB_ROWS];
};

/* What one recording has added to the table. It starts zeroed. */
struct metrics_entry {
	struct metrics_row *job;
	struct meters last;
	uint8_t slots[METERED_MOUNTS]; /* in the metrics table */
};

/* Child processes share the table. On failure it returns NULL and sets errno. */
struct metrics_table *metrics_table_new(void);
/* The values come from the user's own recorder, and cannot be verified. */
void metrics_table_update(struct metrics_table *table, struct metrics_entry *entry, uid_t user,
			  const struct meters *meters);
void metrics_table_leave(struct metrics_entry *entry);
