/* The files of a segment: a few thousand jobs' rows, the latest start first, and their sources. */
#pragma once

#include "store/jobs/index/catalog.h"
#include "store/jobs/index/sealed.h"
#include "store/jobs/index/source.h"
#include "store/jobs/job_filter.h"

/* A zeroed one is closed. */
struct segment_cursor {
	struct sealed_file jobs, details;
	bool has_started;
	/* Of the row that it is at. */
	const char *started_at;
	int64_t number;
};

/* Gives the segment a new id, and describes it. The sources are sorted. */
bool segment_write(struct index_segment *segment, int folder, const struct index_source *sources,
		   size_t count);
/* Makes only the rows, in memory. */
bool segment_hold(struct index_segment *segment, struct segment_cursor *cursor,
		  const source_list *sources);
/* Only describes the segment that the sorted sources would make. */
void segment_describe(struct index_segment *segment, const source_list *sources);
bool segment_is_sound(const struct index_segment *segment, int folder);

/* The source is borrowed, and has no bytes yet. Returns whether it is wanted. */
typedef bool source_chooser(const struct index_source *source, void *context);
/* Adds the chosen sources to the list. False if the segment is damaged. */
bool segment_read_sources(const struct index_segment *segment, int folder, source_chooser *choose,
			  void *context, source_list *sources);

/* False if the segment is damaged. */
bool segment_open(struct segment_cursor *cursor, const struct index_segment *segment, int folder,
		  bool with_details);
/* Moves to the next row. False at the end. */
bool segment_step(struct segment_cursor *cursor);
/*
 * Fills in a blank row, and returns whether it passes. Its single values are borrowed until the
 * next step. `details` is a mask of enum job_detail.
 */
bool segment_read_row(struct segment_cursor *cursor, const job_filter_list *filters,
		      unsigned details, struct job_row *job);
/* Frees the lists of such a row, which can then be used for the next. */
void segment_clear_row(struct job_row *job);
void segment_close(struct segment_cursor *cursor);
