/* The state of each followed thread. */
#pragma once

#include "base/clock_rate.h"
#include "bpf/page_records.h"
#include "bpf/permissions.bpf.h"

const volatile __u32 own_pid_namespace;
const volatile __u64 ring_bytes, kernel_stack_bytes;

enum run_state {
	STATE_RUNNING,
	STATE_PREEMPTED,
	STATE_BLOCKED,
	STATE_WOKEN,
};

/* Time that is not yet attributed to a file. The hook that sees the call or fault end does that. */
enum spent_in {
	SPENT_IN_CALL,
	SPENT_IN_FAULT,
	SPENT_ON_REQUESTS, /* asynchronous ones, in earlier calls */
	SPENT_ELSEWHERE,
};

struct spent {
	__u64 running_ns, waiting_ns;
};

struct thread {
	struct task_identity who;
	__u32 owner, id_namespace, outer;
	__u16 scope;	       /* its recording's, and that of any around it */
	bool is_hidden;	       /* from the owner */
	bool counts_calls;     /* combines the fields above, so that one load decides */
	__u64 task, registers; /* the addresses of its task and its saved user registers */
	__u32 state;
	__u32 wait_bucket;
	__u32 cpu;
	volatile __u32 changes;	      /* odd while the state changes, for readers on other CPUs */
	__u64 since_ns, since_cpu_ns; /* the clock and its CPU time when it entered that state */
	__u64 since_stolen_ns;
	struct {
		__u64 since_ns, job_ns, recorder_ns;
		__u32 cpu;
	} queue;	       /* the CPU that it last waited for, and that CPU's held times then */
	bool before_exec;      /* still the recorder's own code; or it has ended */
	volatile bool in_exec; /* a sample now would arrive before the exec record */
	__u32 next_wait_slot;
	__u32 unseen_waits; /* a bit for each slot that has had a wait without a stack */
	__u64 wait_stacks[WAIT_STACKS];
	__u64 wait_stack_credit_ns;
	__u64 waited_at; /* the stack pointer of a call that has blocked, until it returns */
	__u64 sampled_wait_ns[WAIT_BUCKETS];
	struct {
		__u64 top;    /* where it began, or 0 */
		__u32 number; /* of the last copy */
		__u32 debt;   /* in parts, for the last whole copy of a deep stack */
	} stack;
	__u64 waker, waker_credit_ns; /* the key of the thread that is waking it, or 0 */
	__u64 woken_after_ns;
	__u16 wake, wait_call, next_waker_slot;
	__u64 exit_word;
	__u64 young_until_ns, urgent_from_ns;
	struct {
		__u64 start, end;
		char name[NAME_BYTES];
	} named;	    /* the mapping that the last sample named */
	__u64 earlier_peak; /* of the programs that the process ran before this one */
	struct spent spent[SPENT_ELSEWHERE];
	__u32 waits_in;
	volatile bool in_hook; /* a sample now measures whorl's own overhead */
	__u32 open_file_count;
	__u32 sampled_call; /* valid while the call has taken time */
	/* Plus 1; the list of its entries in the table of open files. */
	__u64 first_slot, next_slot;
	__u64 call_start_ns;
	struct {
		__u64 file;
		__s64 position, size;
	} at_start; /* with --trace, of the call's first descriptor */
	__u64 fetched_bytes, minor_faults, major_faults; /* the kernel's totals, when last seen */
	struct {
		__u64 start, end, mapped_pages;
	} plain; /* the last mapping with a fault and without a file */
	struct {
		__u64 group;		    /* the key of the process that began its fork group */
		__u64 latest, latest_order; /* the last page that it took, until that is counted */
		__s64 unposted[PAGES_UNTRACKED];
		__u64 turnover;
	} pages;
	__u64 oom_limit;
	struct thread_totals totals;
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct thread);
} thread_storage SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 16384);
	__type(key, __u64);
	__type(value, struct thread);
} thread_table SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_HASH);
	__type(key, __u32);
	__type(value, struct recording_losses);
} recordings SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__type(key, __u32);
	__type(value, struct recording_settings);
} settings_table SEC(".maps");

const __u8 blank_thread[sizeof(struct thread)];

static __always_inline void thread_show(struct thread *thread, bool is_shown)
{
	thread->is_hidden = !is_shown;
	thread->counts_calls = is_shown && !thread->before_exec && thread->scope & SCOPE_CALLS;
}

static __always_inline bool thread_traces(const struct thread *thread)
{
	return is_tracing && thread->scope & SCOPE_TRACE;
}

/*
 * Global functions are verified once and not at each use, which keeps loading fast. They can take
 * kernel pointers only as numbers. The verifier sees through a cast, but not through a copy.
 */
static __always_inline __u64 as_number(const void *pointer)
{
	__u64 number;

	bpf_probe_read_kernel(&number, sizeof(number), &pointer);
	return number;
}

static __always_inline __u64 clock_ns(void)
{
	return bpf_ktime_get_ns() * CLOCK_RATE;
}

#define MAX_PLAIN_ROUNDS 1024

/* The verifier wants to see a step give 0 or 1, even where the compiler knows that it does. */
static __always_inline long zero_or_one(int result)
{
	barrier_var(result);
	return result != 0;
}

/*
 * Repeats `step` until it returns 1. The verifier follows each round of a plain loop, which is
 * slow.
 */
static __always_inline void repeat(__u32 rounds, long (*step)(__u32 round, void *context),
				   void *context)
{
	if (use_loop) {
		bpf_loop(rounds, step, context, 0);
		return;
	}
#pragma nounroll
	for (__u32 round = 0; round < MAX_PLAIN_ROUNDS && round < rounds; round++)
		if (step(round, context))
			break;
}

static __always_inline void count(struct thread *thread, __u64 counter, __u64 amount)
{
	barrier_var(counter);
	if (counter < COUNTER_COUNT)
		thread->totals.counters[counter] += amount;
}

static __always_inline void add_spent(struct spent *sum, struct spent more)
{
	sum->running_ns += more.running_ns;
	sum->waiting_ns += more.waiting_ns;
}

static __always_inline bool call_has_taken_time(const struct thread *thread)
{
	return thread->spent[SPENT_IN_CALL].running_ns | thread->spent[SPENT_IN_CALL].waiting_ns;
}

static __always_inline __u64 fetched_bytes(struct task_struct *task)
{
	return bpf_core_field_exists(task->ioac.read_bytes) ? BPF_CORE_READ(task, ioac.read_bytes)
							    : 0;
}

/* The bytes read from storage for the thread since the last call. */
static __always_inline __u64 take_fetched_bytes(struct thread *thread, struct task_struct *task)
{
	__u64 before = thread->fetched_bytes;

	thread->fetched_bytes = fetched_bytes(task);
	return thread->fetched_bytes - before;
}

static __always_inline struct task_struct *current_task(void)
{
	if (use_task_storage)
		return bpf_get_current_task_btf();
	return (struct task_struct *)bpf_get_current_task();
}

static __always_inline struct pt_regs *user_registers(struct task_struct *task)
{
	if (use_task_registers)
		return (struct pt_regs *)bpf_task_pt_regs(task);
	return (void *)((char *)BPF_CORE_READ(task, stack) + kernel_stack_bytes -
			bpf_core_type_size(struct pt_regs));
}

static __always_inline struct thread *thread_find(struct task_struct *task)
{
	if (use_task_storage)
		return bpf_task_storage_get(&thread_storage, task, NULL, 0);

	__u64 key = (__u64)task;

	return bpf_map_lookup_elem(&thread_table, &key);
}

/* For hooks that see every task of the node. Most have no storage, which one load tells. */
static __always_inline struct thread *thread_find_among_all(struct task_struct *task)
{
	if (use_task_storage && bpf_core_field_exists(task->bpf_storage) && !task->bpf_storage)
		return NULL;
	return thread_find(task);
}

/* Task storage goes with its task. */
static __always_inline void thread_forget(struct task_struct *task)
{
	__u64 key = (__u64)task;

	if (!use_task_storage)
		bpf_map_delete_elem(&thread_table, &key);
}

static __always_inline __u32 task_state(struct task_struct *task)
{
	if (bpf_core_field_exists(task->__state))
		return BPF_CORE_READ(task, __state);
	return BPF_CORE_READ((struct task_struct___long_state *)task, state);
}

#define PID_NAMESPACE_DEPTH 8

static __always_inline struct upid *pid_at_level(struct pid *pid, __u32 level)
{
	return (void *)((char *)pid + bpf_core_field_offset(pid->numbers) +
			level * bpf_core_type_size(struct upid));
}

__noinline __u32 visible_id(__u64 task, __u32 id_namespace)
{
	struct pid *pid = BPF_CORE_READ((struct task_struct *)task, thread_pid);
	__u32 level = BPF_CORE_READ(pid, level);

	for (__u64 i = 0; i < PID_NAMESPACE_DEPTH; i++) {
		/*
		 * Otherwise clang 20 counts down from a bound that Linux 6.1's verifier cannot
		 * follow.
		 */
		barrier_var(i);
		if (i > level)
			break;

		struct upid *number = pid_at_level(pid, i);

		if (BPF_CORE_READ(number, ns, ns.inum) == id_namespace)
			return BPF_CORE_READ(number, nr);
	}
	return 0;
}

static __always_inline __u32 exec_count(struct task_struct *task)
{
	if (bpf_core_field_exists(struct task_struct_rh, self_exec_id))
		return BPF_CORE_READ((struct task_struct___rhel8 *)task, task_struct_rh,
				     self_exec_id);
	return BPF_CORE_READ(task, self_exec_id);
}

/* A thread id has 22 bits. The start time distinguishes reuses of it. */
static __always_inline __u64 task_key(__u32 id, struct task_struct *task)
{
	__u64 moment = BPF_CORE_READ(task, start_time) + exec_count(task);

	return (__u64)id << 42 | (moment & ((1ULL << 42) - 1));
}

static __always_inline __u64 process_key(struct task_struct *task)
{
	return task_key(BPF_CORE_READ(task, tgid), BPF_CORE_READ(task, group_leader));
}

/* /proc names the mappings of a process that lives longer than this. */
#define YOUNG_PROCESS_NS 1000000000

__noinline int thread_identify(struct thread *thread, __u64 task_address)
{
	struct task_struct *task = (void *)task_address;

	if (!thread)
		return 0;
	thread->who.process = thread->pages.group = process_key(task);
	thread->who.tid = visible_id(task_address, thread->id_namespace);
	thread->who.pid =
		visible_id((__u64)BPF_CORE_READ(task, group_leader), thread->id_namespace);
	thread->young_until_ns = clock_ns() + YOUNG_PROCESS_NS;
	thread->urgent_from_ns = 0;
	thread->earlier_peak = BPF_CORE_READ(task, signal, maxrss);
	return 0;
}

static __always_inline bool can_read_run_queues(void)
{
	return bpf_core_field_exists(struct sched_entity, cfs_rq) &&
	       bpf_core_field_exists(struct cfs_rq, rq);
}

static __always_inline bool can_read_steal_time(void)
{
	return can_read_run_queues() && bpf_core_field_exists(struct rq, prev_steal_time_rq);
}

/* The total steal time of the task's CPU. The scheduler leaves it out of CPU time. */
static __always_inline __u64 stolen_from_cpu_ns(struct task_struct *task)
{
	return can_read_steal_time() ? BPF_CORE_READ(task, se.cfs_rq, rq, prev_steal_time_rq) : 0;
}

static __always_inline struct thread *thread_create(struct task_struct *task, __u32 recording,
						    enum run_state state)
{
	struct recording_losses *losses = bpf_map_lookup_elem(&recordings, &recording);
	const struct recording_settings *settings =
		bpf_map_lookup_elem(&settings_table, &recording);
	struct thread *thread;

	if (!losses || !settings)
		return NULL;
	if (use_task_storage) {
		thread = bpf_task_storage_get(&thread_storage, task, NULL,
					      BPF_LOCAL_STORAGE_GET_F_CREATE);
	} else {
		__u64 key = (__u64)task;

		bpf_map_update_elem(&thread_table, &key, blank_thread, BPF_ANY);
		thread = bpf_map_lookup_elem(&thread_table, &key);
	}
	if (!thread) {
		atomic_add(&losses->threads, 1);
		return NULL;
	}
	thread->task = as_number(task);
	thread->registers = as_number(user_registers(task));
	thread->since_ns = clock_ns();
	thread->since_cpu_ns = BPF_CORE_READ(task, se.sum_exec_runtime);
	thread->since_stolen_ns = stolen_from_cpu_ns(task);
	thread->state = state;
	thread->waits_in = SPENT_ELSEWHERE;
	take_fetched_bytes(thread, task);
	thread->cpu = bpf_get_smp_processor_id();
	thread->who.recording = recording;
	thread->owner = settings->owner;
	thread->id_namespace = settings->id_namespace;
	thread->scope = settings->scope;
	thread->who.thread = task_key(BPF_CORE_READ(task, pid), task);
	thread_identify(thread, thread->task);
	return thread;
}

static __always_inline __u64 thread_elapsed_ns(const struct thread *thread, __u64 now)
{
	__s64 elapsed = now - thread->since_ns;

	return elapsed > 0 ? elapsed : 0;
}

/* Shorter steal time is the host working for this thread, as on a request to a virtual disk. */
#define MIN_STOLEN_NS 500000

/*
 * How much of the time in its current state the thread has run, given the kernel's totals of CPU
 * and steal time. The CPU time can lag by a tick, or by a second on a tickless CPU, so it is only a
 * lower bound. A kernel may skip a hook; CPU time that accrued while the thread seemed to wait
 * shows that.
 */
static __always_inline __u64 time_on_cpu_ns(const struct thread *thread, __u64 elapsed,
					    __u64 cpu_ns, __u64 stolen_ns)
{
	__u64 used = cpu_ns - thread->since_cpu_ns, stolen = stolen_ns - thread->since_stolen_ns;

	if (used >= elapsed)
		return elapsed;
	if (thread->state != STATE_RUNNING)
		return used;
	if (stolen < MIN_STOLEN_NS)
		return elapsed;
	return stolen < elapsed - used ? elapsed - stolen : used;
}

static __always_inline void add_state_time(struct thread_totals *totals,
					   const struct thread *thread, __u64 elapsed, __u64 cpu_ns,
					   __u64 stolen_ns)
{
	__u64 running = time_on_cpu_ns(thread, elapsed, cpu_ns, stolen_ns);
	__u64 bucket = thread->wait_bucket;

	totals->running_ns += running;
	if (thread->state != STATE_BLOCKED)
		totals->runnable_ns += elapsed - running;
	else if (bucket < WAIT_BUCKETS)
		totals->blocked_ns[bucket] += elapsed - running;
}

static __always_inline void add_current_state(struct thread_totals *totals,
					      const struct thread *thread, struct task_struct *task,
					      __u64 now)
{
	add_state_time(totals, thread, thread_elapsed_ns(thread, now),
		       BPF_CORE_READ(task, se.sum_exec_runtime), stolen_from_cpu_ns(task));
}

/* The steal time matters only to a thread that begins or ceases to run. */
static __always_inline void thread_change_state(struct thread *thread, enum run_state state,
						__u64 now, __u64 cpu_ns, __u64 stolen_ns)
{
	__u64 elapsed = thread_elapsed_ns(thread, now);

	thread->changes++;
	barrier();
	add_state_time(&thread->totals, thread, elapsed, cpu_ns, stolen_ns);
	if (thread->state == STATE_BLOCKED && thread->waits_in < SPENT_ELSEWHERE)
		thread->spent[thread->waits_in & 1].waiting_ns += elapsed;
	thread->since_ns += elapsed;
	thread->since_cpu_ns = cpu_ns;
	thread->since_stolen_ns = stolen_ns;
	thread->state = state;
	barrier();
	thread->changes++;
}

static __always_inline void thread_enter(struct thread *thread, __u64 task_address,
					 enum run_state state, __u64 now)
{
	struct task_struct *task = (void *)task_address;

	thread_change_state(thread, state, now, BPF_CORE_READ(task, se.sum_exec_runtime),
			    stolen_from_cpu_ns(task));
}
