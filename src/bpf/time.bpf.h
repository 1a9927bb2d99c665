/* Where a thread's time goes: exact totals from the scheduler, and samples of what runs. */
#pragma once

#include "bpf/lifecycle.bpf.h"
#include "bpf/queues.bpf.h"
#include "bpf/wakers.bpf.h"

struct found_mapping {
	__u64 start, end;
	const void *name;
};

static long note_mapping(struct task_struct *task __attribute__((unused)),
			 struct vm_area_struct *mapping, struct found_mapping *found)
{
	found->start = BPF_CORE_READ(mapping, vm_start);
	found->end = BPF_CORE_READ(mapping, vm_end);
	found->name = BPF_CORE_READ(mapping, vm_file, f_path.dentry, d_name.name);
	return 0;
}

/* A short-lived process is gone before the recorder can read its mappings. */
static __always_inline void name_object(struct stack_record *record, struct thread *thread,
					struct task_struct *task)
{
	__u64 ip = record->registers[SAVED_IP];

	if (!use_find_vma || record->base.time_ns > thread->young_until_ns)
		return;
	if (ip < thread->named.start || ip >= thread->named.end) {
		struct found_mapping found = {};

		bpf_find_vma(task, ip, note_mapping, &found, 0);
		thread->named.start = found.start;
		thread->named.end = found.end;
		bpf_probe_read_kernel_str(thread->named.name, NAME_BYTES, found.name);
	}
	bpf_probe_read_kernel(record->object, NAME_BYTES, thread->named.name);
}

struct sample_context {
	__u64 registers[SAVED_REGISTERS];
};

/*
 * The timer runs at the youngest recording's rate, so an older one keeps samples at random. Returns
 * the period that this sample stands for, or 0 to drop it.
 */
static __always_inline __u64 period_kept_ns(const struct thread *thread)
{
	const struct recording_settings *settings =
		is_shared ? bpf_map_lookup_elem(&settings_table, &thread->who.recording) : NULL;
	__u64 timer_ns = sample_period_ns, wanted_ns = settings ? settings->period_ns : 0;

	if (wanted_ns < 2 * timer_ns)
		return timer_ns;
	return (bpf_get_prandom_u32() * (wanted_ns >> 10) >> 22) < timer_ns ? wanted_ns : 0;
}

static __always_inline void count_lost_sample(const struct thread *thread)
{
	struct recording_losses *losses = bpf_map_lookup_elem(&recordings, &thread->who.recording);

	if (losses)
		atomic_add(&losses->samples, 1);
}

SEC("perf_event")
int on_sample(struct sample_context *context)
{
	struct task_struct *task = current_task();
	struct thread *thread = thread_find(task);

	if (!thread || !thread->who.process || thread->in_exec || thread->is_hidden)
		return 0;
	if (thread->in_hook) {
		count(thread, COUNTER_PROBE_NS, sample_period_ns);
		return 0;
	}
	if (thread->state != STATE_RUNNING)
		thread_enter(thread, bpf_get_current_task(), STATE_RUNNING, clock_ns());

	thread->cpu = bpf_get_smp_processor_id();

	bool in_kernel = (__s64)context->registers[SAVED_IP] < 0;
	__u32 call = in_kernel ? call_of(thread) : CALL_NONE;

	if (call == CALL_FILE)
		forget_earlier_call(thread);
	if (call == CALL_FILE || call == CALL_FAULT)
		thread->spent[call == CALL_FILE ? SPENT_IN_CALL : SPENT_IN_FAULT].running_ns +=
			sample_period_ns;

	__u64 period_ns = period_kept_ns(thread);
	__u64 began_ns = clock_ns();
	struct stack_record *record = period_ns ? stack_begin(RECORD_SAMPLE, thread, call) : NULL;

	if (!record)
		return 0;
	record->period_ns = period_ns;
	if (call == CALL_FILE)
		add_file_call(thread, record);
	if (record->registers[SAVED_IP]) {
		if (!in_kernel || call == CALL_FAULT)
			read_code(record);
		name_object(record, thread, task);
	}
	count(thread, COUNTER_PROBE_NS, clock_ns() - began_ns);
	if (!stack_end(record, thread))
		count_lost_sample(thread);
	return 0;
}

static __always_inline void note_file_wait(struct thread *thread, struct task_struct *task,
					   __u32 state, __u32 call)
{
	thread->waits_in = SPENT_ELSEWHERE;
	if (state & TASK_STOPPED_OR_TRACED)
		return;
	if (call_number_of(thread) < 0) {
		thread->waits_in = SPENT_IN_FAULT;
		/* Otherwise the next read would be charged for these bytes. */
		take_fetched_bytes(thread, task);
	} else if (call == CALL_FILE) {
		thread->waits_in = SPENT_IN_CALL;
		forget_earlier_call(thread);
	}
}

/* The current thread, which has just been counted as preempted, is going to sleep or has ended. */
__noinline int thread_sleep(struct thread *thread, __u32 state, bool has_ended, bool awaits_io)
{
	if (!thread)
		return 0;

	struct task_struct *task = (void *)thread->task;

	pages_leave(thread);
	if (has_ended) {
		thread_end(thread, task);
		thread->before_exec = true;
		return 0;
	}

	__u32 call = awaits_io ? CALL_FILE : blocking_call_of(thread, state);

	thread->wait_call = call;
	thread->waker = 0;
	if (is_counting_files)
		note_file_wait(thread, task, state, call);
	thread->wait_bucket = choose_wait_bucket(thread, call);
	thread->state = STATE_BLOCKED;
	return 0;
}

/* Up to this long, an idle CPU's wake-up latency counts as blocked time, not as run-queue wait. */
#define WAKE_LATENCY_NS 500000

static __always_inline void thread_end_wait(struct thread *thread, __u32 last_holder, bool was_idle,
					    __u64 now)
{
	__u64 waited_ns = thread_elapsed_ns(thread, now);

	if (thread->state == STATE_WOKEN && thread->waker)
		count_waker(thread);
	if (thread->state == STATE_WOKEN && was_idle && waited_ns < WAKE_LATENCY_NS)
		thread->state = STATE_BLOCKED;
	if (thread->state == STATE_WOKEN || thread->state == STATE_PREEMPTED)
		queue_leave(thread, last_holder, now);
	if (thread->state == STATE_PREEMPTED && call_number_of(thread) == __NR_sched_yield)
		thread->totals.counters[COUNTER_YIELDED_NS] += waited_ns;
	/* The hook missed the thread's switch out. */
	if (thread->state == STATE_RUNNING)
		thread->state = STATE_PREEMPTED;
}

/* The hook's tasks are typed pointers, so every kernel can load from them without a helper. */
static __always_inline void enter_at_switch(struct thread *thread, struct task_struct *task,
					    enum run_state state, __u64 now)
{
	thread_change_state(thread, state, now, task->se.sum_exec_runtime,
			    can_read_steal_time() ? task->se.cfs_rq->rq->prev_steal_time_rq : 0);
}

SEC("tp_btf/sched_switch")
int on_switch(__u64 *context)
{
	struct task_struct *previous = (void *)context[1], *next = (void *)context[2];
	struct thread *leaving = thread_find_among_all(previous);
	struct thread *arriving = thread_find_among_all(next);
	__u32 number = bpf_get_smp_processor_id();
	struct cpu_state *cpu = cpu_state_of(number);

	if (!cpu)
		return 0;

	__u64 last_holder = cpu->holder, holder = arriving	      ? job_holder(arriving)
						  : is_recorder(next) ? HOLDER_RECORDER
								      : HOLDER_OTHER;

	if (holder == last_holder && !leaving && !arriving)
		return 0;

	/* The run queue's clock may be that of the wake-up, from before the CPU left its sleep. */
	__u64 now = previous->pid && next->pid ? event_time_ns(cpu, previous) : clock_ns();

	cpu_hand_over(cpu, holder, now);
	if (arriving) {
		thread_end_wait(arriving, last_holder, !previous->pid, now);
		enter_at_switch(arriving, next, STATE_RUNNING, now);
		arriving->cpu = number;
		skip_wait_sample_unless_due(arriving);
	}
	if (!leaving)
		return 0;

	__u32 state = (__u8)context[0] ? 0 : task_state(previous);

	enter_at_switch(leaving, previous, STATE_PREEMPTED, now);
	/* The parent may be woken, and take this CPU, before the thread's very last switch. */
	if (state || previous->exit_state)
		thread_sleep(leaving, state, state & TASK_DEAD || previous->exit_state,
			     awaits_io(previous));
	else
		queue_join(leaving, cpu, number);
	return 0;
}

static __always_inline struct cpu_state *cpu_woken_on(struct task_struct *task)
{
	return bpf_core_field_exists(task->wake_cpu) ? cpu_state_of(task->wake_cpu) : NULL;
}

SEC("tp_btf/sched_wakeup")
int on_wakeup(__u64 *context)
{
	struct task_struct *task = (void *)context[0];
	struct thread *thread = thread_find_among_all(task);

	if (!thread || thread->state != STATE_BLOCKED)
		return 0;

	struct cpu_state *cpu = cpu_woken_on(task);
	__u64 now = cpu ? event_time_ns(cpu, task) : clock_ns();

	thread->woken_after_ns = thread_elapsed_ns(thread, now);
	thread_change_state(thread, STATE_WOKEN, now, task->se.sum_exec_runtime, 0);
	if (cpu)
		queue_join(thread, cpu, task->wake_cpu);
	return 0;
}

/* Only now has a new thread been given a CPU to wait for. */
SEC("tp_btf/sched_wakeup_new")
int on_first_wakeup(__u64 *context)
{
	struct task_struct *task = (void *)context[0];
	struct thread *thread = thread_find(task);
	struct cpu_state *cpu = cpu_woken_on(task);

	if (thread && cpu)
		queue_join(thread, cpu, task->wake_cpu);
	return 0;
}
