/* Sends records to the recorder through the ring buffers. */
#pragma once

#include "bpf/file_records.h"
#include "bpf/threads.bpf.h"

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} ring SEC(".maps");

struct percpu_ring {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 65536); /* of the template alone */
};

/*
 * Indexed by CPU. The recorder gives a ring to each busy CPU, so that it avoids the shared ring's
 * lock.
 */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__type(key, __u32);
	__array(values, struct percpu_ring);
} percpu_rings SEC(".maps");

#define RESIDENT_PAGES(mm, member)                                                                 \
	({                                                                                         \
		struct mm_struct___atomic *old = (void *)(mm);                                     \
		__s64 pages = bpf_core_field_exists(old->rss_stat.count)                           \
				      ? BPF_CORE_READ(old, rss_stat.count[member].counter)         \
				      : BPF_CORE_READ(mm, rss_stat[member].count);                 \
		pages > 0 ? pages : 0;                                                             \
	})

/* In an exec, the memory that a task has may be its next program's already. */
__noinline int read_memory(struct resident_memory *memory, struct thread *thread,
			   __u64 task_address)
{
	struct task_struct *task = (void *)task_address;
	struct mm_struct *mm = BPF_CORE_READ(task, mm);

	if (!memory || !thread)
		return 0;
	*memory = (struct resident_memory){0};
	if (BPF_CORE_READ_BITFIELD_PROBED(task, in_execve) && !thread->in_exec)
		return 0;
	if (!mm) {
		__u64 peak = BPF_CORE_READ(task, signal, maxrss);

		memory->peak = peak > thread->earlier_peak ? peak : 0;
		return 0;
	}
	memory->file = RESIDENT_PAGES(mm, 0);
	memory->anonymous = RESIDENT_PAGES(mm, 1) + RESIDENT_PAGES(mm, 2);
	memory->shared = RESIDENT_PAGES(mm, 3);
	memory->peak = BPF_CORE_READ(mm, hiwater_rss);
	if (bpf_core_field_exists(mm->hugetlb_usage))
		memory->huge = BPF_CORE_READ(mm, hugetlb_usage.counter);
	if (bpf_core_field_exists(mm->pgtables_bytes))
		memory->page_table_bytes = BPF_CORE_READ(mm, pgtables_bytes.counter);
	if (bpf_core_field_exists(mm->map_count))
		memory->mappings = BPF_CORE_READ(mm, map_count);
	return 0;
}

__noinline int record_fill(struct record *record, struct thread *thread, __u64 task_address)
{
	if (!record || !thread)
		return 0;

	struct task_struct *task = (void *)task_address;
	__u64 *counters = record->totals.counters;

	bpf_probe_read_kernel(&record->totals, sizeof(record->totals), &thread->totals);
	record->time_ns = clock_ns();
	add_current_state(&record->totals, thread, task, record->time_ns);
	record->who = thread->who;
	record->allowed_cpus = BPF_CORE_READ(task, nr_cpus_allowed);
	record->cpu = thread->cpu;
	record->outer = thread->outer;
	record->wait_status = BPF_CORE_READ(task, exit_code);
	record->is_hidden = thread->is_hidden;
	BPF_CORE_READ_INTO(&record->name, task, comm);
	record->oom_limit = thread->oom_limit;
	record->blocked_since_ns = thread->state == STATE_BLOCKED ? thread->since_ns : 0;
	record->wait_bucket = thread->wait_bucket;
	record->is_queued = thread->state == STATE_PREEMPTED || thread->state == STATE_WOKEN;
	record->frame_pointer = record->link = 0;
	record->blocked_in = (struct call_registers){0};
	read_memory(&record->memory, thread, task_address);
	counters[COUNTER_CPU_NS] = BPF_CORE_READ(task, se.sum_exec_runtime);
	counters[COUNTER_USER_TICK_NS] = BPF_CORE_READ(task, utime);
	counters[COUNTER_SYSTEM_TICK_NS] = BPF_CORE_READ(task, stime);
	/* A thread's last switch is not a wait, and getrusage does not count it. */
	counters[COUNTER_VOLUNTARY_SWITCHES] =
		BPF_CORE_READ(task, nvcsw) -
		(task_state(task) & TASK_DEAD && BPF_CORE_READ(task, nvcsw) &&
		 BPF_CORE_READ(task, pid) != BPF_CORE_READ(task, tgid));
	counters[COUNTER_INVOLUNTARY_SWITCHES] = BPF_CORE_READ(task, nivcsw);
	counters[COUNTER_MIGRATIONS] = BPF_CORE_READ(task, se.nr_migrations);
	counters[COUNTER_MINOR_FAULTS] = BPF_CORE_READ(task, min_flt);
	counters[COUNTER_MAJOR_FAULTS] = BPF_CORE_READ(task, maj_flt);
	if (bpf_core_field_exists(task->ioac.read_bytes)) {
		counters[COUNTER_STORAGE_READ_BYTES] = BPF_CORE_READ(task, ioac.read_bytes);
		counters[COUNTER_STORAGE_WRITE_BYTES] = BPF_CORE_READ(task, ioac.write_bytes);
	}
	return 0;
}

static __always_inline __u64 ring_used(void *which)
{
	return bpf_ringbuf_query(which, BPF_RB_AVAIL_DATA);
}

/* Returns the CPU's own ring if it has one with room, and otherwise the shared ring. */
static __always_inline void *nearest_ring(void)
{
	__u32 cpu = bpf_get_smp_processor_id();
	void *own = bpf_map_lookup_elem(&percpu_rings, &cpu);

	return own && ring_used(own) < PERCPU_RING_BYTES / 8 * 7 ? own : &ring;
}

/* Wakers may take only half of the ring: losing them costs little, losing an exit costs more. */
static __always_inline void *record_begin(enum record_type type, const __u32 size,
					  struct thread *thread, struct task_struct *task)
{
	/* Linux 6.1 takes no key from memory that a global function was given. */
	__u32 recording = thread->who.recording;
	struct recording_losses *losses = bpf_map_lookup_elem(&recordings, &recording);
	struct record *record = NULL;

	if (!losses || thread->before_exec)
		return NULL;

	void *to = nearest_ring();

	if (type != RECORD_WAKERS || ring_used(to) < ring_bytes / 2)
		record = bpf_ringbuf_reserve(to, size, 0);
	if (!record) {
		if (type != RECORD_WAKERS)
			atomic_add(&losses->events, 1);
		return NULL;
	}
	record->type = type;
	record->size = size;
	record_fill(record, thread, as_number(task));
	return record;
}

#define WAKEUP_STEP_BYTES (512 << 10)
#define RING_HEADER_BYTES 16 /* with the padding */

/*
 * The recorder polls on a timer. A wake-up costs an interrupt, so there is only one for each
 * WAKEUP_STEP_BYTES.
 */
static __always_inline __u64 ring_wakeup(__u64 used_after, __u64 size)
{
	return used_after >= WAKEUP_STEP_BYTES &&
			       used_after % WAKEUP_STEP_BYTES < size + RING_HEADER_BYTES
		       ? BPF_RB_FORCE_WAKEUP
		       : BPF_RB_NO_WAKEUP;
}

static __noinline void record_end(void *record)
{
	bpf_ringbuf_submit(record,
			   ring_wakeup(ring_used(nearest_ring()), ((struct record *)record)->size));
}

static __always_inline void record_plain(enum record_type type, struct thread *thread,
					 struct task_struct *task)
{
	struct record *record = record_begin(type, sizeof(*record), thread, task);

	if (record)
		record_end(record);
}

static __always_inline void count_lost_file_record(const struct task_identity *who, __u32 calls)
{
	/* As in record_begin, the key must be a copy. */
	struct recording_losses *losses =
		bpf_map_lookup_elem(&recordings, &(__u32){who->recording});

	if (losses) {
		atomic_add(&losses->file_records, 1);
		if (calls)
			atomic_add(&losses->traced_calls, calls);
	}
}

/*
 * File records leave an eighth of the shared ring for starts and exits. Returns whether it was
 * sent.
 */
static __noinline bool send_file_record(struct file_record *record, __u64 size, __u32 calls)
{
	record->size = size;
	record->cpu = bpf_get_smp_processor_id();

	void *to = nearest_ring();
	__u64 used = ring_used(to) + size + RING_HEADER_BYTES;

	if (used < ring_bytes / 8 * 7 &&
	    !bpf_ringbuf_output(to, record, size, ring_wakeup(used, size)))
		return true;
	count_lost_file_record(&record->who, calls);
	return false;
}
