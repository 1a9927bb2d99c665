/* Sends the current thread's Python frames, as parts of its stack. */
#pragma once

#include "bpf/python_records.h"
#include "bpf/stack_scratch.bpf.h"

_Static_assert(sizeof(struct python_frames_part) <= STACK_PART_BYTES &&
		       sizeof(struct python_text_part) <= STACK_PART_BYTES,
	       "a part must fit");

typedef struct stack_scratch python_host;

#define PYTHON_STEP __noinline

static __always_inline bool python_read(python_host *host __attribute__((unused)), void *into,
					__u64 size, __u64 address)
{
	return !bpf_probe_read_user(into, size, (void *)address);
}

static __always_inline bool python_send(python_host *host, enum stack_part_kind kind,
					const void *contents, __u64 size)
{
	return !bpf_probe_read_kernel(host->part.bytes, size, contents) &&
	       scratch_send_part(host, kind, size, ring_bytes / 2);
}

/* A job chooses what is hashed, so the recording stays apart, and none can match another's key. */
static __always_inline __u64 python_own_key(python_host *host, __u64 hash)
{
	return hash << 32 | host->part.base.who.recording;
}

/*
 * A cache of the code objects whose texts were sent, in which each has two possible slots. An entry
 * holds only for one recording and for about two seconds, so a lost record is soon made up for.
 * Being pushed out by another only has the texts sent again.
 */
#define PYTHON_SENT_SLOTS 8192
#define PYTHON_SENT_LIFE_BITS 31

__u64 python_sent[PYTHON_SENT_SLOTS];

static __always_inline __u64 python_sent_stamp(python_host *host, __u64 code)
{
	const struct file_record *base = &host->part.base;
	/* Each code's periods begin at a time of their own. */
	__u64 period = (base->time_ns + (__u32)code) >> PYTHON_SENT_LIFE_BITS;

	return python_own_key(host, code + period);
}

static __always_inline __u64 *python_sent_slot(python_host *host, __u64 code, bool is_second)
{
	__u64 key = (code >> (is_second ? 48 : 32)) + host->part.base.who.recording;

	return &python_sent[key % PYTHON_SENT_SLOTS];
}

static __always_inline bool python_is_sent(python_host *host, __u64 code)
{
	__u64 stamp = python_sent_stamp(host, code);

	return *python_sent_slot(host, code, false) == stamp ||
	       *python_sent_slot(host, code, true) == stamp;
}

static __always_inline void python_note_sent(python_host *host, __u64 code)
{
	*python_sent_slot(host, code, bpf_get_prandom_u32() & 1) = python_sent_stamp(host, code);
}

#define PYTHON_MEMORIES 256

/*
 * Pairs of a key and its value. The key is stored with the value mixed in, so a pair that two CPUs
 * wrote at once matches no key.
 */
__u64 python_memories[2 * PYTHON_MEMORIES];

static __always_inline __u64 *python_memory_of(python_host *host, __u64 key)
{
	return &python_memories[(key + host->part.base.who.recording) % PYTHON_MEMORIES * 2];
}

static __always_inline void python_remember(python_host *host, __u64 key, __u64 value)
{
	__u64 *pair = python_memory_of(host, key), check = python_own_key(host, key) ^ value;

	if (pair[0] != check) {
		pair[0] = check;
		pair[1] = value;
	}
}

static __always_inline __u64 python_recall(python_host *host, __u64 key)
{
	volatile const __u64 *pair = python_memory_of(host, key);
	__u64 value = pair[1];

	return (pair[0] ^ value) == python_own_key(host, key) ? value : 0;
}

#include "bpf/python_walk.h"

static long python_round(__u32 round __attribute__((unused)), void *context)
{
	return zero_or_one(!python_step(*(struct python_walk **)context));
}

static __always_inline bool python_begin_current(struct python_walk *walk)
{
	struct task_struct *task = (void *)bpf_get_current_task();

	/* An io_uring worker has the thread pointer of the thread that started it. */
	if (BPF_CORE_READ(task, flags) & PF_IO_WORKER)
		return false;
#ifdef __TARGET_ARCH_x86
	__u64 self =
		bpf_core_field_exists(task->thread.fsbase) ? BPF_CORE_READ(task, thread.fsbase) : 0;

	return python_begin(walk, self, self);
#else
	/* The kernel's copy of the thread pointer is set only once the thread has left its CPU. */
	__u64 pointer = bpf_core_field_exists(task->thread.uw.tp_value)
				? BPF_CORE_READ(task, thread.uw.tp_value)
				: 0;
	__u64 list = bpf_core_field_exists(task->robust_list)
			     ? (__u64)BPF_CORE_READ(task, robust_list)
			     : 0;

	return python_begin(walk, list ? list - GLIBC_ROBUST_LIST : 0,
			    pointer - MUSL_THREAD_POINTER);
#endif
}

/* The caller has begun the parts, and checked that the thread's owner may see its memory. */
__noinline int send_python_frames(struct python_walk *walk)
{
	if (!walk || !python_begin_current(walk))
		return 0;
	repeat(MAX_PYTHON_STEPS, python_round, &walk);
	python_send_frames(walk);
	return 0;
}
