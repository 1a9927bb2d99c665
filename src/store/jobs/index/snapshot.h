/*
 * A store's jobs at one moment: the index, brought up to date, and the jobs that are too fresh for
 * it. A small folder has no index, and all its jobs count as fresh.
 */
#pragma once

#include "store/jobs/index/changes.h"
#include "store/jobs/index/place.h"
#include "store/jobs/index/segment.h"

struct open_segment {
	struct index_segment segment;
	struct segment_cursor cursor;
	bool is_fresh;
};

struct job_snapshot {
	char *path; /* of the folder; the rows' paths are relative to it */
	struct open_store store;
	struct file_owners owners;
	struct index_place place;
	struct catalog catalog;
	struct store_changes changes;
	bool has_asked_scheduler;
	source_list records; /* newer than the ledger */

	/* Those that may have rows that pass the filters, the latest start first. */
	ARRAY(struct open_segment) segments;
	/* Sorted. Only the fresh segment's rows count for these. */
	ARRAY(int64_t) fresh_numbers;
	bool shows_unprofiled_jobs;
};

/* `path` is a folder or one file. Free the snapshot whatever the outcome. */
bool job_snapshot_take(struct job_snapshot *snapshot, const char *path,
		       const struct libraries *libraries, const job_filter_list *filters,
		       bool with_details, struct error *error);
bool job_snapshot_is_fresh(const struct job_snapshot *snapshot, int64_t number);
void job_snapshot_free(struct job_snapshot *snapshot);
