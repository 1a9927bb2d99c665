/* Reads and writes, with the bytes that they returned. */
#pragma once

#include "bpf/metadata.bpf.h"
#include "bpf/sockets.bpf.h"

/* Added to the direction. */
#define TRANSFER_ASYNC 0x2
#define TRANSFER_AGAIN 0x4
/* As an offset: the descriptor's own position, which the call has moved on. */
#define AT_POSITION (-1)
#define OPEN_APPENDING 02000

/* Returns the pattern's bit. */
static __always_inline __u64 add_request(struct transfers *moved, enum request_pattern pattern,
					 __u64 bytes)
{
	moved->with[pattern].calls++;
	moved->with[pattern].bytes += bytes;
	return 1 << pattern;
}

/* A large block size, as on Lustre or NFS, applies only to a request that could fill a block. */
static __always_inline bool is_unaligned(const struct open_file *open_file, __u64 offset,
					 __u64 bytes)
{
	const __u64 page = 1 << PAGE_BITS;

	__u64 block = 1ULL << (open_file->block_bits & 31);

	return bytes >= page && (offset & (page - 1) || (bytes >= block && offset & (block - 1)));
}

/*
 * Counts a request that moved bytes, and returns the bits of its patterns. Threads that share a
 * position go through the file in order, though none sees it all, so only a request with an offset
 * or after a seek can be random.
 */
static __always_inline __u64 add_patterns(struct open_file *open_file, struct transfers *moved,
					  __u64 offset, __u64 bytes, bool has_offset)
{
	__u64 last_bytes = open_file->last_bytes, last_step = open_file->last_step, patterns = 0;
	__u64 step = offset - open_file->last_offset;

	open_file->last_offset = offset;
	if (SELDOM(bytes != last_bytes)) {
		open_file->last_size_class = size_class_of(bytes);
		open_file->last_bytes = bytes;
	}
	moved->sizes[open_file->last_size_class % SIZE_CLASS_COUNT]++;
	if (SELDOM((bytes ^ last_bytes) | (step ^ last_step)) && last_bytes) {
		if (bytes != last_bytes || last_step)
			moved->irregular_calls++;
		open_file->last_step = step;
	}
	/* A buffered reader may seek back over what it read ahead, which is sequential. */
	if (SELDOM(step - 1 >= last_bytes) && last_bytes && (has_offset || open_file->has_sought))
		patterns |= add_request(moved, PATTERN_RANDOM, bytes);
	open_file->has_sought = false;
	if (bytes <= SMALL_REQUEST_BYTES)
		patterns |= add_request(moved, PATTERN_SMALL, bytes);
	if (SELDOM(is_unaligned(open_file, offset, bytes)))
		patterns |= add_request(moved, PATTERN_UNALIGNED, bytes);
	return patterns;
}

/* Gives a request's patterns the time of its call. Few calls have any: CPU time is sampled. */
__noinline int add_call_time(struct thread *thread, struct transfers *moved, __u64 patterns)
{
	if (!thread || !moved)
		return 0;

	struct spent spent = thread->spent[SPENT_IN_CALL];

	thread->spent[SPENT_IN_CALL] = (struct spent){0};
#pragma unroll
	for (int pattern = 0; pattern < PATTERN_COUNT; pattern++) {
		__u64 counts = patterns >> pattern & 1;

		/* A branch would double the paths that the verifier follows. */
		barrier_var(counts);
		moved->with[pattern].running_ns += counts * spent.running_ns;
		moved->with[pattern].waiting_ns += counts * spent.waiting_ns;
	}
	return 0;
}

/* Whoever shares a position may have moved it during the call, which leaves the offset unknown. */
static __always_inline bool is_displaced(const struct thread *thread, __u64 file, __u64 direction,
					 __s64 offset)
{
	bool appends = direction && BPF_CORE_READ((struct file *)file, f_flags) & OPEN_APPENDING;

	return file == thread->at_start.file &&
	       offset != (appends ? thread->at_start.size : thread->at_start.position);
}

/* An offset below 0 means that another process has moved a shared position back. */
static __always_inline __u64 offset_of_request(struct file *file, __u64 bytes, __s64 given_offset)
{
	__s64 offset =
		given_offset == AT_POSITION ? BPF_CORE_READ(file, f_pos) - bytes : given_offset;

	return SELDOM(offset < 0) ? 0 : offset;
}

static __always_inline void count_for_thread(struct thread *thread, __u64 direction, __u64 bytes)
{
	thread->totals.counters[COUNTER_READ_BYTES + direction] += bytes;
	thread->totals.counters[COUNTER_OPERATION + direction]++;
}

/* Returns the bits of the request's patterns. A read at the end of the file has none of its own. */
static __always_inline __u64 add_transfer(struct open_file *open_file, __u64 slot, __u64 direction,
					  __u64 offset, __u64 bytes, __s64 given_offset)
{
	struct usage *usage = &open_file->record.usage;
	struct transfers *moved = &usage->moved[direction];
	__u64 patterns = add_request(moved, PATTERN_ANY, bytes);

	if (SELDOM(slot <= LAST_STREAM))
		usage->stream_calls++;
	if (!bytes) {
		moved->sizes[0]++;
		return patterns;
	}
	span_include(&usage->ranges[direction], offset, offset + bytes);
	return patterns |
	       add_patterns(open_file, moved, offset, bytes, given_offset != AT_POSITION);
}

/* Reads the clock for a call, which has all but its times. */
static __always_inline void note_transfer(struct thread *thread, struct open_file *open_file,
					  __u64 slot, struct traced_call call, bool is_at_position,
					  bool is_async)
{
	struct usage *usage = &open_file->record.usage;
	__u64 direction = call.operation;

	call.end_ns = clock_ns();
	call.duration_ns = is_async ? 0 : call_duration_ns(thread, call.end_ns);
	if (call.bytes) {
		span_extend(&usage->times[direction], call.end_ns - call.duration_ns, call.end_ns);
		note_clock_read(open_file, direction,
				usage->moved[direction].with[PATTERN_ANY].calls);
	}
	if (is_tracing && is_at_position &&
	    is_displaced(thread, open_file->file, direction, call.offset))
		call.offset = -1;
	note_call(thread, open_file, slot, call);
}

/*
 * The quick way to count a call that has moved bytes, taken no time and fetched nothing. Returns
 * false, with nothing counted, for a socket, a file's first call, or direct or synced I/O.
 */
static __always_inline bool count_plain_transfer(struct thread *thread, struct task_struct *task,
						 __u32 descriptor, __u64 direction, __u64 bytes,
						 __s64 given_offset)
{
	struct file *file = descriptor_file(task, descriptor);
	struct inode *inode = BPF_CORE_READ(file, f_inode);
	__u32 type = BPF_CORE_READ(inode, i_mode) & MODE_TYPE;

	if (SELDOM(type != MODE_REGULAR))
		return type != MODE_SOCKET;

	struct open_file *open_file = open_file_find(thread, descriptor);

	if (SELDOM(!open_file_has(open_file, (__u64)file, inode) ||
		   BPF_CORE_READ(file, f_flags) & (OPEN_DIRECT | OPEN_SYNCED)))
		return false;

	struct usage *usage = &open_file->record.usage;
	__u64 offset = offset_of_request(file, bytes, given_offset);

	count_for_thread(thread, direction, bytes);
	add_transfer(open_file, descriptor, direction, offset, bytes, given_offset);
	if (is_clock_due(open_file, direction, usage->moved[direction].with[PATTERN_ANY].calls))
		note_transfer(thread, open_file, descriptor,
			      (struct traced_call){0, 0, offset, bytes, direction},
			      given_offset == AT_POSITION, false);
	return true;
}

enum transfer_outcome {
	OUTCOME_DONE,
	OUTCOME_SOCKET,
	OUTCOME_UNNAMED,
};

/* A BPF function has at most five arguments, so `how` is packed below the slot. */
#define HOW_BITS 3

__noinline int try_transfer(struct thread *thread, __u64 file, __u64 slot_and_how, __u64 bytes,
			    __s64 given_offset)
{
	struct inode *inode = BPF_CORE_READ((struct file *)file, f_inode);
	__u32 type = BPF_CORE_READ(inode, i_mode) & MODE_TYPE;
	__u64 direction = slot_and_how & 1, slot = slot_and_how >> HOW_BITS;

	if (!thread || type != MODE_REGULAR)
		return type == MODE_SOCKET ? OUTCOME_SOCKET : OUTCOME_DONE;

	struct open_file *open_file = open_file_find(thread, slot);

	if (!open_file_has(open_file, file, inode)) {
		if (slot_and_how & TRANSFER_AGAIN)
			count_for_thread(thread, direction, bytes);
		return OUTCOME_UNNAMED;
	}

	struct usage *usage = &open_file->record.usage;
	__u32 flags = BPF_CORE_READ((struct file *)file, f_flags);
	__s64 offset = offset_of_request((void *)file, bytes, given_offset);
	__u64 patterns = add_transfer(open_file, slot, direction, offset, bytes, given_offset);

	count_for_thread(thread, direction, bytes);
	if (flags & OPEN_DIRECT)
		usage->direct_calls++;
	if (flags & OPEN_SYNCED)
		usage->synced_writes += direction;
	if (slot_and_how & TRANSFER_ASYNC) {
		usage->async_calls++;
		add_spent(&thread->spent[SPENT_IN_CALL], thread->spent[SPENT_ON_REQUESTS]);
		thread->spent[SPENT_ON_REQUESTS] = (struct spent){0};
	}
	if (call_has_taken_time(thread))
		add_call_time(thread, &usage->moved[direction], patterns);
	usage->moved[direction].fetched_bytes += take_fetched_bytes(thread, (void *)thread->task);
	note_transfer(thread, open_file, slot, (struct traced_call){0, 0, offset, bytes, direction},
		      given_offset == AT_POSITION, slot_and_how & TRANSFER_ASYNC);
	return OUTCOME_DONE;
}

/*
 * Returns whether the file is a Unix socket. What the function above leaves undone would overflow
 * the stack there.
 */
static __always_inline bool count_transfer(struct thread *thread, __u64 file, __u64 slot, __u64 how,
					   __u64 bytes, __s64 offset)
{
	__u64 slot_and_how = slot << HOW_BITS | how;
	enum transfer_outcome outcome = try_transfer(thread, file, slot_and_how, bytes, offset);

	if (outcome == OUTCOME_UNNAMED && open_file_begin(thread, file, slot) != NAMING_NOT_STORED)
		try_transfer(thread, file, slot_and_how | TRANSFER_AGAIN, bytes, offset);
	return outcome == OUTCOME_SOCKET &&
	       count_on_socket(thread, (__u64)socket_of((void *)file), how & 1, bytes);
}

__noinline int count_on_descriptor(struct thread *thread, __u32 descriptor, __u32 how, __u64 bytes,
				   __s64 offset)
{
	return thread && count_transfer(thread, (__u64)own_file(thread, descriptor), descriptor,
					how, bytes, offset);
}
