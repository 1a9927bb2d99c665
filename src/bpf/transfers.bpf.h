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

static __always_inline void add_transfer_totals(struct transfer_totals *io, __u64 counts,
						__u64 bytes, struct spent spent)
{
	io->calls += counts;
	io->bytes += counts * bytes;
	io->running_ns += counts * spent.running_ns;
	io->waiting_ns += counts * spent.waiting_ns;
}

/* These give 0 or 1 without a branch. Each branch would double what the verifier follows. */
static __always_inline __u64 is_not_zero(__u64 value)
{
	__u64 negative = -value;

	barrier_var(negative);
	return (value | negative) >> 63;
}

static __always_inline __u64 is_below(__u64 value, __u64 bound)
{
	__u64 difference = value - bound;

	barrier_var(difference);
	return difference >> 63;
}

/* A large block size, as on Lustre or NFS, applies only to a request that could fill a block. */
static __always_inline __u64 is_unaligned(const struct open_file *open_file, __u64 offset,
					  __u64 bytes)
{
	__u64 block = 1ULL << (open_file->block_bits & 31), page = 1 << PAGE_BITS;
	__u64 mask = (page - 1) | (block - 1) * (1 - is_below(bytes, block));

	return (1 - is_below(bytes, page)) * is_not_zero(offset & mask);
}

static __always_inline void note_pattern(struct open_file *open_file, struct transfers *moved,
					 __u64 offset, __u64 bytes, struct spent spent,
					 __u64 may_jump)
{
	__u64 has_last = is_not_zero(open_file->last_bytes),
	      step = (offset - open_file->last_offset) * has_last;
	__u64 changed = (bytes ^ open_file->last_bytes) |
			(step ^ open_file->last_step) * is_not_zero(open_file->last_step);
	/*
	 * A buffered reader may seek back over what it read ahead. That still counts as sequential.
	 */
	__u64 goes_on = is_below(0, step) * is_below(step, open_file->last_bytes + 1);

	add_transfer_totals(&moved->with[PATTERN_RANDOM], has_last * may_jump * (1 - goes_on),
			    bytes, spent);
	add_transfer_totals(&moved->with[PATTERN_UNALIGNED], is_unaligned(open_file, offset, bytes),
			    bytes, spent);
	moved->irregular_calls += has_last * is_not_zero(changed);
	open_file->last_offset = offset;
	open_file->last_bytes = bytes;
	open_file->last_step = step;
	open_file->has_sought = 0;
}

enum transfer_outcome {
	OUTCOME_DONE,
	OUTCOME_UNIX_SOCKET,
	OUTCOME_UNNAMED,
};

#define EXACTLY_TIMED_CALLS 256
#define CALLS_PER_CLOCK_READ 16

/*
 * Reading the clock is a quarter of the hook's cost, so a long run of calls within one tick seldom
 * does.
 */
static __always_inline __u64 time_of_call(struct open_file *open_file,
					  const struct transfers *moved)
{
	__u64 tick = bpf_jiffies64(), calls = moved->with[PATTERN_ANY].calls;

	if (!(is_tracing && open_file->is_traced) &&
	    !((tick ^ open_file->last_tick) | is_below(calls, EXACTLY_TIMED_CALLS) |
	      is_below(calls % CALLS_PER_CLOCK_READ, 1)))
		return open_file->record.usage.time.to;
	open_file->last_tick = tick;
	return clock_ns();
}

/* Whoever shares a position may have moved it during the call, which leaves the offset unknown. */
static __always_inline __u64 is_displaced(const struct thread *thread, __u64 file, __u32 flags,
					  __u64 direction, __s64 offset)
{
	__u64 appends = direction * is_not_zero(flags & OPEN_APPENDING);
	__s64 expected =
		appends * thread->at_start.size + (1 - appends) * thread->at_start.position;

	return (1 - is_not_zero(file ^ thread->at_start.file)) * is_not_zero(offset ^ expected);
}

/* A BPF function has at most five arguments, so `how` is packed above the slot. */
#define HOW_SHIFT 56

__noinline int try_transfer(struct thread *thread, __u64 file, __u64 how_and_slot, __u64 bytes,
			    __s64 offset)
{
	struct task_struct *task = current_task();
	__u64 how = how_and_slot >> HOW_SHIFT, slot = how_and_slot & ((1ULL << HOW_SHIFT) - 1);
	struct inode *inode = BPF_CORE_READ((struct file *)file, f_inode);
	__u32 type = BPF_CORE_READ(inode, i_mode) & MODE_TYPE;
	__u64 direction = how & 1, is_async = how >> 1 & 1;

	if (!thread || (type != MODE_REGULAR && type != MODE_SOCKET))
		return OUTCOME_DONE;
	if (type == MODE_SOCKET)
		return count_on_socket(thread, socket_of((void *)file), direction, bytes)
			       ? OUTCOME_UNIX_SOCKET
			       : OUTCOME_DONE;

	struct open_file *open_file = open_file_find(thread, slot);
	bool is_named = open_file_has(open_file, file, inode);

	if (!is_named && !(how & TRANSFER_AGAIN))
		return is_kernel_file(inode) ? OUTCOME_DONE : OUTCOME_UNNAMED;
	count(thread, COUNTER_READ_BYTES + direction, bytes);
	count(thread, COUNTER_OPERATION + direction, 1);
	if (!is_named)
		return OUTCOME_DONE;

	struct usage *usage = &open_file->record.usage;
	struct transfers *moved = &usage->moved[direction];
	struct spent spent = thread->spent[SPENT_IN_CALL];
	__u64 now = time_of_call(open_file, moved),
	      duration_ns = call_duration_ns(thread, now) * (1 - is_async);

	struct spent *earlier = &thread->spent[SPENT_ON_REQUESTS];

	spent.running_ns += is_async * earlier->running_ns;
	spent.waiting_ns += is_async * earlier->waiting_ns;
	earlier->running_ns *= 1 - is_async;
	earlier->waiting_ns *= 1 - is_async;
	thread->spent[SPENT_IN_CALL] = (struct spent){0};

	/* Threads that share a position go through the file in order, though none sees it all. */
	__u64 may_jump = is_not_zero(offset - AT_POSITION) | open_file->has_sought;
	__u32 flags = BPF_CORE_READ((struct file *)file, f_flags);
	__u64 is_unknown = 0;

	if (offset == AT_POSITION) {
		offset = BPF_CORE_READ((struct file *)file, f_pos) - bytes;
		is_unknown = is_tracing ? is_displaced(thread, file, flags, direction, offset) : 0;
	}
	/* Another process may have moved a shared position back. */
	offset *= 1 - is_below(offset, 0);
	add_transfer_totals(&moved->with[PATTERN_ANY], 1, bytes, spent);
	moved->sizes[size_class_of(bytes) % SIZE_CLASS_COUNT]++;
	moved->fetched_bytes += take_fetched_bytes(thread, task);
	usage->direct_calls += is_not_zero(flags & OPEN_DIRECT);
	usage->synced_writes += direction * is_not_zero(flags & OPEN_SYNCED);
	usage->async_calls += is_async;
	usage->stream_calls += is_below(slot, LAST_STREAM + 1);
	/* A read at the end of the file has no pattern. */
	if (bytes) {
		add_transfer_totals(&moved->with[PATTERN_SMALL],
				    is_below(bytes, SMALL_REQUEST_BYTES + 1), bytes, spent);
		note_pattern(open_file, moved, offset, bytes, spent, may_jump);
		span_include(&usage->ranges[direction], offset, offset + bytes);
		span_extend(&usage->times[direction], now - duration_ns, now);
	}
	note_call(open_file,
		  (struct traced_call){now, duration_ns, offset | -is_unknown, bytes, direction});
	return OUTCOME_DONE;
}

/* The path is resolved outside the function above, since both together would overflow the stack. */
static __always_inline enum transfer_outcome
count_transfer(struct thread *thread, __u64 file, __u64 slot, __u64 how, __u64 bytes, __s64 offset)
{
	enum transfer_outcome outcome =
		try_transfer(thread, file, how << HOW_SHIFT | slot, bytes, offset);

	if (outcome != OUTCOME_UNNAMED)
		return outcome;
	open_file_begin(file, slot);
	return try_transfer(thread, file, (how | TRANSFER_AGAIN) << HOW_SHIFT | slot, bytes,
			    offset);
}

static __always_inline int count_on_descriptor(struct thread *thread, __u32 descriptor, __u32 how,
					       __s64 result, __s64 offset)
{
	if (result < 0)
		return report_failure(how & 1, -result, descriptor);
	return count_transfer(thread,
			      (__u64)descriptor_file((void *)bpf_get_current_task(), descriptor),
			      descriptor, how, result, offset);
}
