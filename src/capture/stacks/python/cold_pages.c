#include "capture/stacks/python/cold_pages.h"

#include "base/clock.h"
#include "base/hash.h"
#include "capture/stacks/python/live_frames.h"

#define REMEMBERED_ADDRESSES 8192
/* A reading mostly fails because the process has gone or may not be traced. */
#define PAUSE_AFTER_FAILURE_NS (200 * MILLISECOND_NS)
#define PAUSE_AFTER_WALK_NS (20 * MILLISECOND_NS)

struct code_at_address {
	uint64_t address, process, code;
	uint32_t shape;
};

void python_cold_pages_free(struct python_cold_pages *pages)
{
	free(pages->last_seen);
}

static uint64_t read_now(struct python_cold_pages *pages, const struct record *record,
			 const struct python_frames_part *part, const struct python_frame *frame,
			 struct python_codes *codes)
{
	if (record->time_ns < pages->next_reading_ns)
		return 0;

	uint64_t code = python_read_live_code(record->who.tid, part, frame, codes);

	if (!python_codes_are_complete(codes, code))
		pages->next_reading_ns = record->time_ns + PAUSE_AFTER_FAILURE_NS;
	return code;
}

uint64_t python_identify_code(struct python_cold_pages *pages, const struct record *record,
			      const struct python_frames_part *part,
			      const struct python_frame *frame, struct python_codes *codes)
{
	if (!pages->last_seen)
		pages->last_seen = alloc_zeroed(REMEMBERED_ADDRESSES, sizeof(*pages->last_seen));

	struct code_at_address *seen =
		&pages->last_seen[hash_number(0, frame->code_address) % REMEMBERED_ADDRESSES];
	bool was_seen = seen->address == frame->code_address;
	uint64_t code = frame->code;

	if (!code && was_seen && frame->code_shape && frame->code_shape == seen->shape)
		code = seen->code;
	if (!python_codes_are_complete(codes, code)) {
		uint64_t live = read_now(pages, record, part, frame, codes);

		code = code ?: live;
	}
	/* A code object is touched when it is made or called, so one that is cold is not new. */
	if (!code && was_seen && !frame->code_shape && seen->process == record->who.process)
		return seen->code;
	if (code)
		*seen = (struct code_at_address){frame->code_address, record->who.process, code,
						 frame->code_shape};
	return code;
}

void python_touch_frames(struct python_cold_pages *pages, const struct stack_record *record,
			 struct python_codes *codes)
{
	CLEANUP(stack_copy_free) struct stack_copy unused = {.record = record};

	if (record->base.time_ns < pages->next_walk_ns)
		return;
	python_read_live_frames(&unused, codes);
	pages->next_walk_ns = record->base.time_ns +
			      (unused.parts.count ? PAUSE_AFTER_WALK_NS : PAUSE_AFTER_FAILURE_NS);
}
