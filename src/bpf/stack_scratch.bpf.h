/* A stack's records are put together outside the ring, so that they take only the room they need.
 */
#pragma once

#include "bpf/sending.bpf.h"
#include "bpf/stack_records.h"

struct stack_scratch {
	union {
		struct stack_part_record part;
		struct stack_record record; /* once the parts have been sent */
	};
};

/* Sends its first `size` bytes, unless the ring would then hold `most_used` bytes. */
__noinline int scratch_send(struct stack_scratch *scratch, __u64 size, __u64 most_used,
			    bool is_urgent)
{
	if (!scratch || size > sizeof(*scratch))
		return false;

	void *to = nearest_ring();
	__u64 used = ring_used(to) + size + RING_HEADER_BYTES;

	scratch->part.base.size = size;
	return used < most_used &&
	       !bpf_ringbuf_output(to, scratch, size,
				   is_urgent ? BPF_RB_FORCE_WAKEUP : ring_wakeup(used, size));
}

static __always_inline void scratch_begin_parts(struct stack_scratch *scratch,
						const struct thread *thread)
{
	struct stack_part_record *part = &scratch->part;

	part->base.type = RECORD_STACK_PART;
	part->base.time_ns = clock_ns();
	part->base.who = thread->who;
	part->base.cpu = bpf_get_smp_processor_id();
	part->stack_number = thread->stack.number;
	part->address = 0;
}

static __always_inline bool scratch_send_part(struct stack_scratch *scratch,
					      enum stack_part_kind kind, __u64 size,
					      __u64 most_used)
{
	/* This keeps the parts in order if they go to different rings. */
	scratch->part.base.time_ns++;
	scratch->part.kind = kind;
	scratch->part.byte_count = size;
	return scratch_send(scratch, __builtin_offsetof(struct stack_part_record, bytes) + size,
			    most_used, false);
}
