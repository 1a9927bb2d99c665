/* Copies the current thread's registers and stack, for the recorder to unwind. */
#pragma once

#include "bpf/calls.bpf.h"
#include "bpf/python.bpf.h"
#include "bpf/stack_scratch.bpf.h"

#define PAGE_BYTES 4096
#define PAGE_OF(address) ((address) & ~(PAGE_BYTES - 1ULL))

/* A stack of up to this many pages is always copied whole. Of a deeper one, both ends are. */
#define INNER_PAGES 10
#define OUTER_PAGES 4
/* A deeper one is copied whole now and then, so that it costs this many more pages on average. */
#define EXTRA_PAGES 8
#define MAX_PAGES 256
/* The recorder reads the middle of a deeper stack from the live thread, so every Nth wakes it. */
#define COPIES_PER_WAKEUP 4
/* A thread's entry code may pop a few words that lay beyond its first stack pointer. */
#define BYTES_BEYOND_TOP 64
/* Further from the thread's own stack, the code runs on another, such as a coroutine's. */
#define MAX_STACK_BYTES (4ULL << 30)

/* Each type of stack record is sent by one program, which cannot interrupt itself. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, RECORD_WAIT_SAMPLE - RECORD_SAMPLE + 1);
	__type(key, __u32);
	__type(value, struct python_walk); /* which begins with the scratch */
} stack_scratches SEC(".maps");

static __always_inline __u64 smaller(__u64 first, __u64 second)
{
	return first < second ? first : second;
}

/* Up to the end of its page, since a read fails whole and a large frame may have untouched pages.
 */
__noinline int send_stack_page(struct stack_scratch *scratch, __u64 from, __u64 to)
{
	__u64 size = smaller(to - from, PAGE_BYTES - from % PAGE_BYTES);

	barrier_var(size);
	if (!scratch || size > STACK_PART_BYTES ||
	    bpf_probe_read_user(scratch->part.bytes, size, (void *)from))
		return 0;
	scratch->part.address = from;
	/* Parts are dropped before the stacks that they belong to. */
	return scratch_send_part(scratch, STACK_PART_MEMORY, size, ring_bytes / 8 * 3);
}

__noinline int send_stack_range(struct stack_scratch *scratch, __u64 from, __u64 to)
{
#pragma nounroll
	for (__u64 i = 0; i < MAX_PAGES && from < to; i++) {
		barrier_var(i);
		send_stack_page(scratch, from, to);
		from = PAGE_OF(from) + PAGE_BYTES;
	}
	return 0;
}

/* Where the stack in use ends, or 0 if that is not known. */
static __always_inline __u64 stack_top(const struct thread *thread, __u64 sp)
{
	return thread->stack.top - sp < MAX_STACK_BYTES ? thread->stack.top : 0;
}

/* Where the copy of a stack ends. */
static __always_inline __u64 copy_end(__u64 sp, __u64 top)
{
	return top ? smaller(top + BYTES_BEYOND_TOP, PAGE_OF(top - 1) + PAGE_BYTES)
		   : PAGE_OF(sp) + INNER_PAGES * PAGE_BYTES;
}

/* All that does not fit in the stack record itself. */
static __always_inline void send_outer_stack(struct stack_scratch *scratch, struct thread *thread,
					     __u64 sp, __u64 end)
{
	__u64 from = sp + STACK_BYTES, pages = (end - 1) / PAGE_BYTES - sp / PAGE_BYTES + 1;
	__u32 debt = thread->stack.debt > EXTRA_PAGES ? thread->stack.debt - EXTRA_PAGES : 0;
	bool is_deep = pages > INNER_PAGES + OUTER_PAGES;

	if (is_deep && (debt || pages > MAX_PAGES)) {
		send_stack_range(scratch, from, PAGE_OF(sp) + INNER_PAGES * PAGE_BYTES);
		from = PAGE_OF(end - 1) + PAGE_BYTES - OUTER_PAGES * PAGE_BYTES;
	} else if (is_deep) {
		debt = pages - INNER_PAGES - OUTER_PAGES;
	}
	thread->stack.debt = debt;
	send_stack_range(scratch, from, end);
}

/* If the next page is not there, the rest of the first will do. */
static __always_inline void copy_inner_stack(struct stack_record *record, __u64 sp, __u64 end)
{
	__u64 size = end - sp;

	barrier_var(size);
	if (size > STACK_BYTES)
		size = STACK_BYTES;
	if (bpf_probe_read_user(record->stack, size, (void *)sp)) {
		size = PAGE_BYTES - sp % PAGE_BYTES;
		if (bpf_probe_read_user(record->stack, size, (void *)sp))
			return;
	}
	record->stack_bytes = size;
}

static __always_inline void read_code(struct stack_record *record)
{
	__u64 address = record->registers[SAVED_IP] - CODE_BYTES / 2;
	__u64 page = PAGE_OF(record->registers[SAVED_IP]);

	if (bpf_probe_read_user(record->code, CODE_BYTES, (void *)address)) {
		address = address < page ? page : page + PAGE_BYTES - CODE_BYTES;
		if (bpf_probe_read_user(record->code, CODE_BYTES, (void *)address))
			return;
	}
	record->code_address = address;
	bpf_probe_read_user(record->red_zone, RED_ZONE_BYTES,
			    (void *)(record->registers[SAVED_SP] - RED_ZONE_BYTES));
}

/*
 * Sends the parts of the current thread's stack, and begins the record that they belong to. The
 * caller fills in what is particular to the type, and ends it. Permission is checked each time,
 * since privilege is gained in the middle of an exec. Without it, the registers are 0.
 */
static __always_inline struct stack_record *stack_begin(enum record_type type,
							struct thread *thread, __u32 call)
{
	/* Linux 6.1 takes no key from memory that a global function was given. */
	__u32 recording = thread->who.recording, index = type - RECORD_SAMPLE;
	struct python_walk *walk = bpf_map_lookup_elem(&stack_scratches, &index);

	if (!walk || thread->before_exec || !bpf_map_lookup_elem(&recordings, &recording))
		return NULL;

	struct stack_record *record = &walk->host.record;
	struct pt_regs *registers = user_registers(current_task());
	bool may_read = may_see(bpf_get_current_task(), thread->owner);
	__u64 sp = BPF_CORE_READ(registers, sp), top = stack_top(thread, sp);
	__u64 end = copy_end(sp, top);

	thread->stack.number++;
	if (may_read) {
		scratch_begin_parts(&walk->host, thread);
		send_python_frames(walk);
		send_outer_stack(&walk->host, thread, sp, end);
	}
	record->base.type = type;
	record_fill(&record->base, thread, bpf_get_current_task());
	__builtin_memset(&record->call, 0,
			 __builtin_offsetof(struct stack_record, object) + 1 -
				 __builtin_offsetof(struct stack_record, call));
	record->call = call;
	record->stack_number = thread->stack.number;
	if (!may_read) {
		__builtin_memset(record->registers, 0, sizeof(record->registers));
		return record;
	}
	bpf_probe_read_kernel(record->registers, sizeof(record->registers), registers);
	record->stack_top = top;
	record->is_urgent =
		end - sp > MAX_PAGES * PAGE_BYTES && !(thread->stack.number % COPIES_PER_WAKEUP);
	copy_inner_stack(record, sp, end);
	return record;
}

/* Younger processes are too many and too brief to be worth a wake-up. */
#define MIN_URGENT_AGE_NS 2000000
/* The recorder collects at least this often. */
#define MAX_URGENT_AGE_NS 100000000
#define URGENT_AGE_FACTOR 4

/*
 * Returns whether it was sent. The recorder can read a process's mappings only while it lives, so
 * it is woken for a young one.
 */
static __always_inline bool stack_end(struct stack_record *record, struct thread *thread)
{
	__u64 now = record->base.time_ns, age_ns = now + YOUNG_PROCESS_NS - thread->young_until_ns;
	__u64 size = __builtin_offsetof(struct stack_record, stack) + record->stack_bytes;

	if (age_ns >= MIN_URGENT_AGE_NS && age_ns < MAX_URGENT_AGE_NS &&
	    now >= thread->urgent_from_ns && thread->who.pid == thread->who.tid) {
		record->is_urgent = true;
		thread->urgent_from_ns = now + age_ns * (URGENT_AGE_FACTOR - 1);
	}
	/* Stacks may take only half of the ring: losing one costs little, losing an exit costs
	 * more. */
	return scratch_send((void *)record, size, ring_bytes / 2, record->is_urgent);
}
