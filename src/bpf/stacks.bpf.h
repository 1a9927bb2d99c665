/* Copies the current thread's registers and stack, for the recorder to unwind. */
#pragma once

#include "bpf/calls.bpf.h"
#include "bpf/python.bpf.h"
#include "bpf/sending.bpf.h"
#include "bpf/stack_records.h"

#define PAGE_BYTES 4096
#define PAGE_OF(address) ((address) & ~(PAGE_BYTES - 1ULL))

/* A stack of up to this many parts is always copied whole. Of a deeper one, both ends are. */
#define INNER_PARTS 4
#define OUTER_PARTS 2
/* A deeper one is copied whole now and then, so that it costs this many more parts on average. */
#define EXTRA_PARTS 4
#define MAX_PARTS 128
/* Further from the thread's own stack, the code runs on another, such as a coroutine's. */
#define MAX_STACK_BYTES (4ULL << 30)

/* Parts are dropped before the stacks that they belong to. */
static __always_inline struct stack_part_record *stack_part_begin(const struct thread *thread,
								  enum stack_part_kind kind)
{
	void *to = nearest_ring();
	struct stack_part_record *part = ring_used(to) < ring_bytes / 8 * 3
						 ? bpf_ringbuf_reserve(to, sizeof(*part), 0)
						 : NULL;

	if (!part)
		return NULL;
	part->base.type = RECORD_STACK_PART;
	part->base.size = sizeof(*part);
	part->base.time_ns = clock_ns();
	part->base.who = thread->who;
	part->base.cpu = bpf_get_smp_processor_id();
	part->kind = kind;
	part->stack_number = thread->stack.number;
	part->address = 0;
	part->byte_count = 0;
	return part;
}

/* Page by page, since a large frame may have untouched pages. A page that fails reads as zeroes. */
__noinline int send_stack_memory(struct thread *thread, __u64 address, __u64 top)
{
	struct stack_part_record *part =
		thread ? stack_part_begin(thread, STACK_PART_MEMORY) : NULL;

	if (!part)
		return 0;
	part->address = address;
	if (!bpf_probe_read_user(part->bytes, PAGE_BYTES, (void *)address))
		part->byte_count = PAGE_BYTES;
	if (address + PAGE_BYTES < top && !bpf_probe_read_user(part->bytes + PAGE_BYTES, PAGE_BYTES,
							       (void *)(address + PAGE_BYTES)))
		part->byte_count = 2 * PAGE_BYTES;
	if (part->byte_count)
		record_end(part);
	else
		bpf_ringbuf_discard(part, BPF_RB_NO_WAKEUP);
	return 0;
}

__noinline int send_stack_range(struct thread *thread, __u64 from, __u64 to)
{
#pragma nounroll
	for (__u64 i = 0; i < MAX_PARTS; i++) {
		barrier_var(i);
		if (from + i * STACK_PART_BYTES >= to)
			break;
		send_stack_memory(thread, from + i * STACK_PART_BYTES, to);
	}
	return 0;
}

/* Where the stack in use ends, or 0 if that is not known. */
static __always_inline __u64 stack_top(const struct thread *thread, __u64 sp)
{
	return thread->stack.top - sp < MAX_STACK_BYTES ? thread->stack.top : 0;
}

/* All that does not fit in the stack record itself. */
static __always_inline void send_outer_stack(struct thread *thread, __u64 sp)
{
	__u64 from = PAGE_OF(sp) + STACK_BYTES, inner_end = from + INNER_PARTS * STACK_PART_BYTES;
	__u64 top = stack_top(thread, sp) ?: inner_end;
	__u64 parts = top > from ? (top - from) / STACK_PART_BYTES + 1 : 0;
	__u32 debt = thread->stack.debt > EXTRA_PARTS ? thread->stack.debt - EXTRA_PARTS : 0;
	bool is_deep = parts > INNER_PARTS + OUTER_PARTS;

	if (is_deep && (debt || parts > MAX_PARTS)) {
		send_stack_range(thread, from, inner_end);
		from = PAGE_OF(top) + PAGE_BYTES - OUTER_PARTS * STACK_PART_BYTES;
	} else if (is_deep) {
		debt = parts - INNER_PARTS - OUTER_PARTS;
	}
	thread->stack.debt = debt;
	send_stack_range(thread, from, top);
}

/* Page by page, because a read fails whole where the stack ends. */
static __always_inline void copy_inner_stack(struct stack_record *record)
{
	__u64 sp = record->registers[SAVED_SP], first = PAGE_BYTES - (sp & (PAGE_BYTES - 1));

	if (bpf_probe_read_user(record->stack, first, (void *)sp))
		return;
	record->stack_bytes = first;
	if ((!record->stack_top || sp + first < record->stack_top) &&
	    !bpf_probe_read_user(record->stack + first, PAGE_BYTES, (void *)(sp + first)))
		record->stack_bytes += PAGE_BYTES;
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
	struct task_struct *task = current_task();
	struct pt_regs *registers = user_registers(task);
	bool may_read = !thread->before_exec && may_see(bpf_get_current_task(), thread->owner);

	thread->stack.number++;
	if (may_read) {
		send_python_frames(thread, type);
		send_outer_stack(thread, BPF_CORE_READ(registers, sp));
	}

	struct stack_record *record = record_begin(type, sizeof(*record), thread, task);

	if (!record)
		return NULL;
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
	record->stack_top = stack_top(thread, record->registers[SAVED_SP]);
	copy_inner_stack(record);
	return record;
}

/* Younger processes are too many and too brief to be worth a wake-up. */
#define MIN_URGENT_AGE_NS 2000000
/* The recorder collects at least this often. */
#define MAX_URGENT_AGE_NS 100000000
#define URGENT_AGE_FACTOR 4

/* The recorder can read a process's mappings only while it lives, so it is woken for a young one.
 */
static __always_inline void stack_end(struct stack_record *record, struct thread *thread)
{
	__u64 now = record->base.time_ns, age_ns = now + YOUNG_PROCESS_NS - thread->young_until_ns;

	record->is_urgent = age_ns >= MIN_URGENT_AGE_NS && age_ns < MAX_URGENT_AGE_NS &&
			    now >= thread->urgent_from_ns && thread->who.pid == thread->who.tid;
	if (!record->is_urgent) {
		record_end(record);
		return;
	}
	thread->urgent_from_ns = now + age_ns * (URGENT_AGE_FACTOR - 1);
	bpf_ringbuf_submit(record, BPF_RB_FORCE_WAKEUP);
}
