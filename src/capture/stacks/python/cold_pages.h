/*
 * Makes up for pages that the probes could not read. Names and outer frames lie in pages that a job
 * seldom touches, and NUMA balancing keeps those unreadable for them until someone does.
 */
#pragma once

#include "capture/stacks/python/codes.h"
#include "capture/stacks/stack_parts.h"

/* A zeroed one is empty. */
struct python_cold_pages {
	struct code_at_address *last_seen;
	uint64_t next_reading_ns, next_walk_ns;
};

void python_cold_pages_free(struct python_cold_pages *pages);
/* The hash of the frame's code: its own, one seen there before, or one read now. Or 0. */
uint64_t python_identify_code(struct python_cold_pages *pages, const struct record *record,
			      const struct python_frames_part *part,
			      const struct python_frame *frame, struct python_codes *codes);
/* Reads the thread's frames as they are now, so that the probes can read them the next time. */
void python_touch_frames(struct python_cold_pages *pages, const struct stack_record *record,
			 struct python_codes *codes);
