/* The names and line tables of Python's code objects, put together from the pieces that come. */
#pragma once

#include "base/map.h"
#include "bpf/python_records.h"
#include "bpf/stack_records.h"
#include "capture/locations.h"

/*
 * When `recent` is full it replaces `older`. Code that is in use moves back to `recent`, and the
 * probes send it again in any case.
 */
struct python_codes {
	struct map recent, older;
	size_t recent_bytes;
};

void python_codes_init(struct python_codes *codes);
void python_codes_free(struct python_codes *codes);
/* The part is of the kind STACK_PART_PYTHON_TEXT. */
void python_codes_take(struct python_codes *codes, const struct stack_part_record *part);
/* Whether all texts of that code have come. */
bool python_codes_are_complete(struct python_codes *codes, uint64_t key);
/* The location of the frame's function and line, or LOCATION_CUT if its name has not come. */
int32_t python_codes_locate(struct python_codes *codes, const struct python_frame *frame, int minor,
			    struct locations *locations);
