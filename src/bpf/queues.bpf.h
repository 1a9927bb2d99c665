/* Attributes run-queue wait to whoever had the CPU: the thread's own job, whorl, or neither. */
#pragma once

#include "bpf/threads.bpf.h"

/* The prefix of the names of whorl's own threads, and a mask of the bits to compare. */
const volatile __u64 recorder_name, recorder_name_mask;
const volatile __u32 loader_pid;

enum holder {
	HOLDER_OTHER, /* or nobody */
	HOLDER_RECORDER,
	HOLDER_JOB, /* and up, by recording */
	HOLDERS = 127,
};

/*
 * The CPU time of each holder. The running holder's value is odd, and has its start time
 * subtracted. That keeps each value in one word, which other CPUs can read at any moment.
 */
struct cpu_holders {
	__u64 current;
	__u64 held_times[HOLDERS];
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__type(key, __u32);
	__type(value, struct cpu_holders);
} cpu_holders SEC(".maps");

static __always_inline __u64 job_holder(const struct thread *thread)
{
	return HOLDER_JOB + thread->who.recording % (HOLDERS - HOLDER_JOB);
}

/* The daemon's recorders are many, and are known by their name alone. */
static __always_inline bool is_recorder(struct task_struct *task)
{
	__u64 name = 0;

	if (task->comm[0] != (char)recorder_name)
		return false;
	bpf_core_read(&name, sizeof(name), &task->comm);
	return (name & recorder_name_mask) == recorder_name &&
	       (is_shared || visible_id((__u64)BPF_CORE_READ(task, group_leader),
					own_pid_namespace) == loader_pid);
}

static __always_inline __u64 held_ns(const struct cpu_holders *holders, __u64 holder, __u64 now)
{
	barrier_var(holder);

	__u64 stopwatch = holder < HOLDERS ? *(volatile __u64 *)&holders->held_times[holder] : 0;

	return stopwatch + now * (stopwatch & 1);
}

/* Returns the previous holder. A switch between unrelated programs does not read the clock. */
__noinline __u32 cpu_hand_over(__u64 holder)
{
	__u32 cpu = bpf_get_smp_processor_id();
	struct cpu_holders *holders = bpf_map_lookup_elem(&cpu_holders, &cpu);

	if (!holders)
		return HOLDER_OTHER;

	__u64 before = holders->current;

	if (before == holder || before >= HOLDERS || holder >= HOLDERS)
		return before;

	__u64 now = clock_ns();

	holders->held_times[before] = held_ns(holders, before, now) & ~1ULL;
	holders->held_times[holder] = (holders->held_times[holder] - now) | 1;
	holders->current = holder;
	return before;
}

/* The thread has just joined that CPU's run queue. */
__noinline int queue_join(struct thread *thread, __u32 cpu)
{
	const struct cpu_holders *holders = bpf_map_lookup_elem(&cpu_holders, &cpu);

	if (!thread || !holders)
		return 0;
	thread->queue.cpu = cpu;
	thread->queue.since_ns = thread->since_ns;
	thread->queue.job_ns = held_ns(holders, job_holder(thread), thread->since_ns);
	thread->queue.recorder_ns = held_ns(holders, HOLDER_RECORDER, thread->since_ns);
	return 0;
}

static __always_inline __u64 clamp_ns(__s64 ns, __u64 most)
{
	return ns < 0 ? 0 : (__u64)ns < most ? (__u64)ns : most;
}

/*
 * If the thread was not seen joining the queue, as after an attach, the last holder gets its wait.
 */
__noinline int queue_leave(struct thread *thread, __u32 last_holder, __u64 now)
{
	if (!thread)
		return 0;

	__u32 cpu = thread->queue.cpu;
	const struct cpu_holders *holders = bpf_map_lookup_elem(&cpu_holders, &cpu);
	__u64 waited = thread_elapsed_ns(thread, now), own = job_holder(thread);
	__u64 job_ns, recorder_ns;

	if (holders && thread->queue.since_ns == thread->since_ns) {
		job_ns = clamp_ns(held_ns(holders, own, now) - thread->queue.job_ns, waited);
		recorder_ns =
			clamp_ns(held_ns(holders, HOLDER_RECORDER, now) - thread->queue.recorder_ns,
				 waited - job_ns);
	} else {
		job_ns = last_holder == own ? waited : 0;
		recorder_ns = last_holder == HOLDER_RECORDER ? waited : 0;
	}
	thread->totals.counters[COUNTER_SELF_QUEUED_NS] += job_ns;
	thread->totals.counters[COUNTER_RECORDER_QUEUED_NS] += recorder_ns;
	return 0;
}
