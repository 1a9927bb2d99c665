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
	JOB_HOLDERS = 128,
	HOLDERS = HOLDER_JOB + JOB_HOLDERS,
};

/* The hooks change this only while the scheduler holds the lock of the CPU's run queue. */
struct cpu_state {
	__u64 read_ns, read_at_queue_ns; /* the clock's last reading, and the run queue's then */
	__u64 holder;
	/*
	 * The CPU time of each holder. The running holder's value is odd, and has its start time
	 * subtracted. That keeps each value in one word, which other CPUs can read at any moment.
	 */
	__u64 held_times[HOLDERS];
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__type(key, __u32);
	__type(value, struct cpu_state);
} cpu_holders SEC(".maps");

static __always_inline struct cpu_state *cpu_state_of(__u32 cpu)
{
	return bpf_map_lookup_elem(&cpu_holders, &cpu);
}

#define CLOCK_READ_INTERVAL_NS 50000

/*
 * The time of a switch or wake-up. To read the clock would be a third of the hook's cost, and the
 * scheduler has just read its own. That one has another origin and drifts, so it only tells the
 * time since a recent reading. A run queue's clock that stands still is not used.
 */
static __always_inline __u64 event_time_ns(struct cpu_state *cpu, struct task_struct *task)
{
	if (!can_read_run_queues() || !bpf_core_field_exists(struct rq, clock))
		return clock_ns();

	__u64 queue_ns = task->se.cfs_rq->rq->clock, since_ns = queue_ns - cpu->read_at_queue_ns;

	if (since_ns - 1 < CLOCK_READ_INTERVAL_NS)
		return cpu->read_ns + since_ns * CLOCK_RATE;
	cpu->read_at_queue_ns = queue_ns;
	return cpu->read_ns = clock_ns();
}

static __always_inline __u64 job_holder(const struct thread *thread)
{
	return HOLDER_JOB + thread->who.recording % JOB_HOLDERS;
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

static __always_inline __u64 held_ns(const struct cpu_state *cpu, __u64 holder, __u64 now)
{
	__u64 stopwatch = *(volatile __u64 *)&cpu->held_times[holder];

	return stopwatch + now * (stopwatch & 1);
}

static __always_inline void cpu_hand_over(struct cpu_state *cpu, __u64 holder, __u64 now)
{
	__u64 before = cpu->holder;

	if (before == holder || before >= HOLDERS)
		return;
	cpu->held_times[before] = held_ns(cpu, before, now) & ~1ULL;
	cpu->held_times[holder] = (cpu->held_times[holder] - now) | 1;
	cpu->holder = holder;
}

/* The thread has just joined the run queue of that CPU, which has that number. */
static __always_inline void queue_join(struct thread *thread, const struct cpu_state *cpu,
				       __u32 number)
{
	thread->queue.cpu = number;
	thread->queue.since_ns = thread->since_ns;
	thread->queue.job_ns = held_ns(cpu, job_holder(thread), thread->since_ns);
	thread->queue.recorder_ns = held_ns(cpu, HOLDER_RECORDER, thread->since_ns);
}

static __always_inline __u64 clamp_ns(__s64 ns, __u64 most)
{
	return ns < 0 ? 0 : (__u64)ns < most ? (__u64)ns : most;
}

/*
 * If the thread was not seen joining the queue, as after an attach, the last holder gets its wait.
 */
static __always_inline void queue_leave(struct thread *thread, __u32 last_holder, __u64 now)
{
	const struct cpu_state *cpu = cpu_state_of(thread->queue.cpu);
	__u64 waited = thread_elapsed_ns(thread, now), own = job_holder(thread);
	__u64 job_ns, recorder_ns;

	if (cpu && thread->queue.since_ns == thread->since_ns) {
		job_ns = clamp_ns(held_ns(cpu, own, now) - thread->queue.job_ns, waited);
		recorder_ns =
			clamp_ns(held_ns(cpu, HOLDER_RECORDER, now) - thread->queue.recorder_ns,
				 waited - job_ns);
	} else {
		job_ns = last_holder == own ? waited : 0;
		recorder_ns = last_holder == HOLDER_RECORDER ? waited : 0;
	}
	thread->totals.counters[COUNTER_SELF_QUEUED_NS] += job_ns;
	thread->totals.counters[COUNTER_RECORDER_QUEUED_NS] += recorder_ns;
}
