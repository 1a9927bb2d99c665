/*
 * Counts file access per thread and descriptor, so no two CPUs share an entry. An entry's path is
 * sent once, and its totals when it ends. Each call checks the entry against the descriptor's file,
 * so dup, inheritance, descriptor passing and reuse need no tracking.
 */
#pragma once

#include "bpf/calls.bpf.h"
#include "bpf/paths.bpf.h"
#include "bpf/shmem.bpf.h"

#define USUALLY(condition) __builtin_expect(!!(condition), 1)
#define SELDOM(condition) __builtin_expect(!!(condition), 0)

#define SHARED_SLOT_BITS 9
#define FIRST_SHARED_SLOT(owner) ((__u64)(owner) << 32)
#define LAST_STREAM 2
#define OPEN_SYNCED 010000
#define PAGE_BITS 12
#define MAX_OPEN_FILES 131072

#ifdef __TARGET_ARCH_x86
#define OPEN_DIRECT 040000
#else
#define OPEN_DIRECT 0200000
#endif

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_OPEN_FILES);
	__uint(key_size, sizeof(__u64));
	__uint(value_size, sizeof(struct open_file));
} open_files SEC(".maps");

static const struct open_file blank_open_file;

static __always_inline __u64 hash_mix(__u64 address)
{
	return address * 0x9e3779b97f4a7c15ULL;
}

static __always_inline struct file *own_file(const struct thread *thread, __u32 descriptor)
{
	return descriptor_file((void *)thread->task, descriptor);
}

static __always_inline __u64 shared_slot(enum scratch_owner owner, __u64 file)
{
	return FIRST_SHARED_SLOT(owner) + (hash_mix(file) >> (64 - SHARED_SLOT_BITS));
}

/*
 * A slot is a descriptor number. Files that are used without a descriptor share a range of slots.
 * The kernel looks up a key of one word in a third of the time of two. A thread's key holds its
 * start time in nanoseconds, so two entries have the same key with a chance of 1 in 2^64.
 */
static __always_inline __u64 open_file_key(const struct thread *thread, __u64 slot)
{
	return thread->who.thread + hash_mix(slot);
}

static __always_inline struct open_file *open_file_find(const struct thread *thread, __u64 slot)
{
	return bpf_map_lookup_elem(&open_files, &(__u64){open_file_key(thread, slot)});
}

/* Sends the slot's totals. An entry that has ended stays, since its descriptor will be reused. */
__noinline int open_file_send(struct thread *thread, __u64 slot, __u32 is_last)
{
	struct open_file *open_file = thread ? open_file_find(thread, slot) : NULL;

	if (!open_file || !open_file->record.open_file)
		return 0;

	struct usage_record *record = &open_file->record;
	__u64 calls = !is_tracing ? 0
		      : is_last	  ? record->traced_calls % CALLS_PER_RECORD
				  : CALLS_PER_RECORD;

	record->is_last = is_last;
	record->base.time_ns = clock_ns();
	send_file_record(&record->base, USAGE_RECORD_BYTES(calls), calls);
	if (is_last)
		open_file->file = record->open_file = 0;
	return 0;
}

static __always_inline void open_file_end(struct thread *thread, __u64 slot)
{
	open_file_send(thread, slot, true);
}

/* Returns whether the slot now has a blank entry. */
__noinline int open_file_create(struct thread *thread, __u64 slot)
{
	if (!thread)
		return false;

	__u64 key = open_file_key(thread, slot);

	if (has_room(thread->owner, TABLE_OPEN_FILES) &&
	    !bpf_map_update_elem(&open_files, &key, &blank_open_file, BPF_NOEXIST))
		count_entries(thread->owner, TABLE_OPEN_FILES, 1);

	struct open_file *open_file = bpf_map_lookup_elem(&open_files, &key);

	if (open_file) {
		open_file->owner = thread->owner;
		open_file->record.base.who.recording = thread->who.recording;
		open_file->next_slot = thread->first_slot;
		thread->first_slot = slot + 1;
		return true;
	}
	count_lost_file_record(&thread->who, thread_traces(thread));
	return false;
}

/* A mapping of a file on overlayfs holds the file beneath, and the job's path beside it. */
static __always_inline __u64 visible_path(struct file *file)
{
	struct dentry *dentry = BPF_CORE_READ(file, f_path.dentry);
	struct mount *mount = mount_of(BPF_CORE_READ(file, f_path.mnt));

	if (bpf_core_field_exists(((struct backing_file *)0)->user_path) &&
	    (long)BPF_CORE_READ(mount, mnt_ns) == INTERNAL_NAMESPACE &&
	    BPF_CORE_READ(dentry, d_parent) != dentry)
		return (__u64)file + bpf_core_field_offset(((struct backing_file *)0)->user_path);
	return path_of_file(file);
}

/*
 * Overlays, NFS and FUSE have no inode generations, so the name distinguishes reuses of a number.
 */
static __always_inline __u32 generation_of(__u64 file, struct inode *inode)
{
	return BPF_CORE_READ(inode, i_generation)
		       ?: BPF_CORE_READ((struct file *)file, f_path.dentry, d_name.hash);
}

/* Too few bits to give away the address. */
static __always_inline __u32 description_of(__u64 file)
{
	return hash_mix(file) >> 40;
}

/* The kernel counts what these fetch from storage. See mount_tells_cache_hits. */
static __always_inline __u64 has_counted_cache(struct file *file)
{
	switch (BPF_CORE_READ(file, f_inode, i_sb, s_magic)) {
	case EXT4_SUPER_MAGIC:
	case XFS_SUPER_MAGIC:
	case BTRFS_SUPER_MAGIC:
	case F2FS_SUPER_MAGIC:
	case MSDOS_SUPER_MAGIC:
	case NFS_SUPER_MAGIC:
	case TMPFS_MAGIC:
		return 1;
	}
	return 0;
}

/*
 * An overlay's file points to the underlying file, or from Linux 6.13 to a structure that starts
 * with it.
 */
__noinline int is_on_opaque_layer(__u64 file)
{
	struct file *beneath = BPF_CORE_READ((struct file *)file, private_data), *further;

	if (BPF_CORE_READ((struct file *)file, f_inode, i_sb, s_magic) != OVERLAYFS_SUPER_MAGIC ||
	    has_counted_cache(beneath))
		return 0;
	read_kernel(&further, sizeof(void *), beneath);
	return !has_counted_cache(further);
}

__noinline int describe_opening(struct thread *thread, struct path_record *record, __u64 file,
				__u64 path)
{
	struct inode *seen = BPF_CORE_READ((struct path *)path, dentry, d_inode);
	struct inode *inode = BPF_CORE_READ((struct file *)file, f_inode);

	if (!thread || !record)
		return 0;
	record->open_file = ++thread->open_file_count;
	record->inode = BPF_CORE_READ(seen, i_ino);
	record->generation = BPF_CORE_READ(seen, i_generation);
	record->is_directory = (BPF_CORE_READ(inode, i_mode) & MODE_TYPE) == MODE_DIRECTORY;
	record->is_unlinked = !BPF_CORE_READ(inode, i_nlink);
	record->description = description_of(file);
	shmem_note_opened(thread, inode);
	return 0;
}

static __always_inline void open_file_clear(struct open_file *open_file)
{
	bpf_probe_read_kernel(&open_file->last_offset,
			      UNTRACED_OPEN_FILE_BYTES -
				      __builtin_offsetof(struct open_file, last_offset),
			      &blank_open_file);
}

enum naming {
	NAMING_FAILED,
	NAMING_DONE,
	NAMING_NOT_STORED, /* it is a kernel pseudo-file */
};

/* Ends the slot's previous entry, and assigns the slot to this file. */
__noinline int open_file_begin(struct thread *thread, __u64 file, __u64 slot)
{
	struct inode *inode = BPF_CORE_READ((struct file *)file, f_inode);

	if (is_kernel_file(inode))
		return NAMING_NOT_STORED;

	__u32 owner = slot >> 32;
	struct path_scratch *scratch = scratch_of(owner);

	if (!thread || !scratch)
		return NAMING_FAILED;

	struct open_file *open_file = open_file_find(thread, slot);

	if (!open_file && open_file_create(thread, slot))
		open_file = open_file_find(thread, slot);
	if (!open_file)
		return NAMING_FAILED;
	if (open_file->record.open_file)
		open_file_end(thread, slot);

	struct path_record *record = path_begin(scratch, thread);
	__u64 path =
		owner == SCRATCH_FAULTS ? visible_path((void *)file) : path_of_file((void *)file);

	describe_opening(thread, record, file, path);
	record->is_descriptor = owner == SCRATCH_CALLS;
	add_place(scratch, path, 0);
	if (!path_send(scratch))
		return NAMING_FAILED;
	open_file_clear(open_file);
	open_file->file = file;
	open_file->inode = BPF_CORE_READ(inode, i_ino);
	open_file->generation = generation_of(file, inode);
	open_file->block_bits = BPF_CORE_READ(inode, i_blkbits);
	open_file->is_traced = thread_traces(thread);
	open_file->record.base = record->base;
	open_file->record.base.type = RECORD_USAGE;
	open_file->record.usage.size.to = BPF_CORE_READ(inode, i_size);
	open_file->record.usage.opaque_opens = is_on_opaque_layer(file);
	barrier();
	open_file->record.open_file = open_file->record.open_file_again = record->open_file;
	return NAMING_DONE;
}

/* The kernel reuses the address of a closed file at once, and an inode's number too. */
static __always_inline bool open_file_has(const struct open_file *open_file, __u64 file,
					  struct inode *inode)
{
	return open_file && open_file->file == file &&
	       open_file->inode == BPF_CORE_READ(inode, i_ino) &&
	       open_file->generation == generation_of(file, inode);
}

/* Returns NULL for a kernel pseudo-file, and then sets `is_stored` to false. */
static __always_inline struct open_file *open_file_obtain(struct thread *thread, __u64 file,
							  struct inode *inode, __u64 slot,
							  bool *is_stored)
{
	struct open_file *open_file = open_file_find(thread, slot);

	*is_stored = true;
	if (USUALLY(open_file_has(open_file, file, inode)))
		return open_file;

	enum naming naming = open_file_begin(thread, file, slot);

	*is_stored = naming != NAMING_NOT_STORED;
	return naming == NAMING_DONE ? open_file_find(thread, slot) : NULL;
}

static __always_inline void span_include(struct span *span, __u64 from, __u64 to)
{
	if (!span->to || from < span->from)
		span->from = from;
	if (to > span->to)
		span->to = to;
}

/* Times only grow, which saves the verifier some branches. */
static __always_inline void span_extend(struct span *span, __u64 from, __u64 to)
{
	if (!span->to)
		span->from = from;
	span->to = to;
}

static __always_inline __u64 call_duration_ns(const struct thread *thread, __u64 now)
{
	return is_tracing && thread->call_start_ns ? now - thread->call_start_ns : 0;
}

#define EXACTLY_TIMED_CALLS 256
#define CALLS_PER_CLOCK_READ 16

/* Never 0. */
static __always_inline __u32 current_tick(void)
{
	return (__u32)bpf_jiffies64() | 1U << 31;
}

/* The clock costs as much as the rest of a count, so a long run within one tick seldom reads it. */
static __always_inline bool is_clock_due(const struct open_file *open_file, __u64 kind, __u64 calls)
{
	return SELDOM(calls % CALLS_PER_CLOCK_READ == 0 ||
		      open_file->clocked_ticks[kind] != current_tick());
}

static __always_inline void note_clock_read(struct open_file *open_file, __u64 kind, __u64 calls)
{
	if (calls >= EXACTLY_TIMED_CALLS && !(is_tracing && open_file->is_traced))
		open_file->clocked_ticks[kind] = current_tick();
}

static __always_inline void note_call(struct thread *thread, struct open_file *open_file,
				      __u64 slot, struct traced_call call)
{
	struct usage_record *record = &open_file->record;

	span_extend(&record->usage.time, call.end_ns - call.duration_ns, call.end_ns);
	if (!is_tracing || !open_file->is_traced)
		return;

	__u64 count = record->traced_calls;

	record->calls[count % CALLS_PER_RECORD] = call;
	barrier();
	record->traced_calls = ++count;
	if (count % CALLS_PER_RECORD == 0)
		open_file_send(thread, slot, false);
}

/* Returns whether to stop. A thread's entries are removed only when the thread ends. */
__noinline int end_next_open_file(__u64 first, __u64 last)
{
	struct task_struct *task = current_task();
	struct thread *thread = thread_find(task);

	if (!thread || !thread->next_slot)
		return 1;

	__u64 slot = thread->next_slot - 1, key = open_file_key(thread, slot);
	struct open_file *open_file = bpf_map_lookup_elem(&open_files, &key);

	if (!open_file)
		return 1;
	thread->next_slot = open_file->next_slot;
	if (slot >= first && slot <= last && open_file->record.open_file)
		open_file_end(thread, slot);
	if (BPF_CORE_READ(task, flags) & PF_EXITING && !bpf_map_delete_elem(&open_files, &key))
		count_entries(thread->owner, TABLE_OPEN_FILES, -1);
	return 0;
}

static long end_another_open_file(__u32 round __attribute__((unused)), void *range)
{
	return zero_or_one(end_next_open_file(((__u64 *)range)[0], ((__u64 *)range)[1]));
}

static __always_inline void end_open_files(struct thread *thread, __u64 first, __u64 last)
{
	__u64 range[] = {first, last};

	thread->next_slot = thread->first_slot;
	repeat(MAX_OPEN_FILES, end_another_open_file, range);
}
