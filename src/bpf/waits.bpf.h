/*
 * Where threads wait. Blocked time is counted exactly, in a bucket for each instruction and stack
 * pointer at which the thread blocks. Different callers can share those two, so each bucket's time
 * is also sampled, as the call returns and the wait's length is known.
 */
#pragma once

#include "bpf/sampled_calls.bpf.h"
#include "bpf/stacks.bpf.h"

/* The kernel goes on reporting a timer's first period after it has been changed. */
__u64 sample_period_ns;

/* A thread may report a burst of new wait stacks, and after that one per interval. */
#define WAIT_STACK_INTERVAL_NS 20000000ULL
#define WAIT_STACK_BURST 48
/* A CPU may send a burst of wait samples, and after that one for each period of its timer. */
#define WAIT_SAMPLE_BURST 128
#define MAX_PERIOD_DOUBLINGS 16

struct wait_sampling {
	__u64 credit_ns; /* the time up to which the CPU has spent its samples */
	__u32 doublings; /* of the period, while too many threads wait */
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct wait_sampling);
} wait_sampling SEC(".maps");

static __always_inline struct wait_sampling *own_wait_sampling(void)
{
	return bpf_map_lookup_elem(&wait_sampling, &(__u32){0});
}

/* A token bucket. Returns whether it had a token. */
static __always_inline bool take_credit(__u64 *credit_ns, __u64 now, __u64 interval_ns, __u64 burst)
{
	__u64 earliest = now - burst * interval_ns;

	if (*credit_ns > now)
		return false;
	if ((__s64)*credit_ns < (__s64)earliest)
		*credit_ns = earliest;
	*credit_ns += interval_ns;
	return true;
}

__noinline int send_wait(struct thread *thread, __u32 call, __u32 bucket, __u64 sampled_ns,
			 __u32 is_repeat)
{
	struct stack_record *record =
		thread ? stack_begin(sampled_ns ? RECORD_WAIT_SAMPLE : RECORD_WAIT, thread, call)
		       : NULL;

	if (!record)
		return false;
	/* The time of a switch is an estimate, which may be just after the record's. */
	if (!sampled_ns)
		record->base.blocked_since_ns = thread->since_ns;
	record->wait_slot = bucket;
	record->period_ns = sampled_ns;
	if (thread->waits_in == SPENT_IN_CALL)
		add_file_call(thread, record);
	record->is_repeat = is_repeat;
	record->follows_unseen = thread->unseen_waits >> bucket & 1;
	return stack_end(record, thread);
}

/* Without the hook on returning calls, a known place's stack is sent again as often as allowed. */
static __always_inline bool should_send_again(const struct thread *thread)
{
	struct wait_sampling *sampling = thread->counts_calls ? NULL : own_wait_sampling();

	return sampling && sample_period_ns &&
	       take_credit(&sampling->credit_ns, thread->since_ns, sample_period_ns,
			   WAIT_SAMPLE_BURST);
}

static __always_inline __u32 find_wait_slot(const struct thread *thread, __u64 place)
{
	__u32 slot = 0;

	while (slot < WAIT_STACKS && thread->wait_stacks[slot] != place)
		slot++;
	return slot;
}

static __always_inline __u32 choose_wait_bucket(struct thread *thread, __u32 call)
{
	struct pt_regs *registers = (void *)thread->registers;
	__u64 sp = BPF_CORE_READ(registers, sp);
	__u64 place =
		sp * 0x9e3779b97f4a7c15ULL + BPF_CORE_READ(registers, USER_IP) * CALL_COUNT + call;

	if (thread->is_hidden)
		return WAIT_STACKS + call;
	thread->waited_at = call_number_of(thread) >= 0 ? sp : 0;

	__u32 slot = find_wait_slot(thread, place), bucket = slot;

	if (slot < WAIT_STACKS) {
		if (!should_send_again(thread)) {
			thread->unseen_waits |= 1 << slot;
			return slot;
		}
	} else {
		bucket = WAIT_STACKS + call;
		if (!take_credit(&thread->wait_stack_credit_ns, thread->since_ns,
				 WAIT_STACK_INTERVAL_NS, WAIT_STACK_BURST))
			return bucket;
		slot = thread->next_wait_slot++;
	}
	barrier_var(slot);
	slot %= WAIT_STACKS;
	if (!send_wait(thread, call, slot, 0, bucket < WAIT_STACKS))
		return bucket;
	thread->unseen_waits &= ~(1 << slot);
	thread->wait_stacks[slot] = place;
	thread->sampled_wait_ns[slot] = thread->totals.blocked_ns[slot];
	return slot;
}

/* Lengthening the period, unlike dropping samples, favours no thread and no kind of wait. */
static __always_inline void pace_wait_samples(struct wait_sampling *sampling)
{
	__u64 now = clock_ns(), burst_ns = WAIT_SAMPLE_BURST * sample_period_ns;
	bool has_plenty = (__s64)(now - sampling->credit_ns) >= (__s64)burst_ns;

	if (!take_credit(&sampling->credit_ns, now, sample_period_ns, WAIT_SAMPLE_BURST)) {
		sampling->doublings += sampling->doublings < MAX_PERIOD_DOUBLINGS;
		sampling->credit_ns = now - burst_ns / 4;
	} else if (has_plenty && sampling->doublings) {
		sampling->doublings--;
		sampling->credit_ns = now - burst_ns / 2;
	}
}

/* Most waits are too short for a sample, and their calls can then return like any other. */
static __always_inline void skip_wait_sample_unless_due(struct thread *thread)
{
	__u64 bucket = thread->wait_bucket;

	if (bucket < WAIT_BUCKETS &&
	    thread->totals.blocked_ns[bucket] - thread->sampled_wait_ns[bucket] < sample_period_ns)
		thread->waited_at = 0;
}

/* Sends the stack of a call that has waited, once for each period of its bucket's time. */
__noinline int sample_wait(struct thread *thread)
{
	struct wait_sampling *sampling = own_wait_sampling();

	if (!thread || !sampling || !sample_period_ns)
		return 0;

	struct pt_regs *registers = user_registers(current_task());
	bool is_same_call = thread->waited_at == BPF_CORE_READ(registers, sp);
	__u64 bucket = thread->wait_bucket, period_ns = sample_period_ns << sampling->doublings;

	thread->waited_at = 0;
	barrier_var(bucket);
	if (!is_same_call || bucket >= WAIT_BUCKETS)
		return 0;

	__u64 unsampled_ns = thread->totals.blocked_ns[bucket] - thread->sampled_wait_ns[bucket];

	if (unsampled_ns < period_ns)
		return 0;
	thread->sampled_wait_ns[bucket] += unsampled_ns - unsampled_ns % period_ns;
	pace_wait_samples(sampling);
	send_wait(thread, CALL_NONE, bucket, unsampled_ns, false);
	return 0;
}
