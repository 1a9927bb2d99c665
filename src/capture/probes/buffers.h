/*
 * Decides when to add up the kernel memory behind all recordings' descriptors, and runs that walk.
 */
#pragma once

#include "capture/probes/loader.h"
#include "capture/probes/page_counts.h"

/* A zeroed one has made no walk. */
struct buffer_walks {
	bool has_adopted; /* processes since the last walk, whose buffers may be full already */
	int64_t pause_until_ns, grown_ns;
	uint64_t walked_pages,
		seen_pages;  /* the probes' count at the last walk, and at the last check */
	uint64_t step_bytes; /* from a walk to the next alarm */
	uint64_t bytes;	     /* at the last walk */
	uint64_t max_bytes;  /* since the jobs were last quiet */
};

/* Whether the jobs have allocated so much kernel memory that the walk should not wait. */
bool buffers_are_due(const struct buffer_walks *walks, const struct loaded_probes *loaded);
/* Brings each reader's `buffer_bytes` up to date, if they may have changed and time allows. */
void buffers_read(struct buffer_walks *walks, const struct loaded_probes *loaded,
		  const page_reader_list *readers);
