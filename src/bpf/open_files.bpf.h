/*
 * Counts file access per thread and descriptor, so no two CPUs share an entry. An entry's path is
 * sent once, and its totals when it ends. Each call checks the entry against the descriptor's file,
 * so dup, inheritance, descriptor passing and reuse need no tracking.
 */
#pragma once

#include "bpf/calls.bpf.h"
#include "bpf/paths.bpf.h"
#include "bpf/shmem.bpf.h"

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
	__uint(key_size, sizeof(struct open_file_key));
	__uint(value_size, sizeof(struct open_file));
} open_files SEC(".maps");

static const struct open_file blank_open_file;

static __always_inline __u64 hash_mix(__u64 address)
{
	return address * 0x9e3779b97f4a7c15ULL;
}

static __always_inline __u64 shared_slot(enum scratch_owner owner, __u64 file)
{
	return FIRST_SHARED_SLOT(owner) + (hash_mix(file) >> (64 - SHARED_SLOT_BITS));
}

static __always_inline struct open_file *open_file_find(const struct thread *thread, __u64 slot)
{
	return bpf_map_lookup_elem(&open_files, &(struct open_file_key){thread->who.thread, slot});
}

static __always_inline void open_file_send(struct open_file *open_file, __u64 calls)
{
	open_file->record.base.time_ns = clock_ns();
	send_file_record(&open_file->record.base, USAGE_RECORD_BYTES(calls), calls);
}

/* The entry stays, since the thread is likely to get the same descriptor again. */
static __always_inline void open_file_end(struct open_file *open_file)
{
	if (!open_file->record.open_file)
		return;
	open_file->record.is_last = true;
	open_file_send(open_file,
		       is_tracing ? open_file->record.traced_calls % CALLS_PER_RECORD : 0);
	open_file->record.open_file = 0;
	open_file->file = 0;
}

static __always_inline struct open_file *open_file_create(struct thread *thread, __u64 slot)
{
	struct open_file_key key = {thread->who.thread, slot};

	if (has_room(thread->owner, TABLE_OPEN_FILES) &&
	    !bpf_map_update_elem(&open_files, &key, &blank_open_file, BPF_NOEXIST))
		count_entries(thread->owner, TABLE_OPEN_FILES, 1);

	struct open_file *open_file = bpf_map_lookup_elem(&open_files, &key);

	if (open_file) {
		open_file->owner = thread->owner;
		open_file->record.base.who.recording = thread->who.recording;
		open_file->next_slot = thread->first_slot;
		thread->first_slot = slot + 1;
		return open_file;
	}
	count_lost_file_record(&thread->who, thread_traces(thread));
	return NULL;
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

/*
 * Ends the slot's previous entry, and assigns the slot to this file. Returns whether that worked.
 */
__noinline int open_file_begin(__u64 file, __u64 slot)
{
	struct thread *thread = thread_find(current_task());
	__u32 owner = slot >> 32;
	struct path_scratch *scratch = scratch_of(owner);

	if (!thread || !scratch)
		return 0;

	struct open_file *open_file =
		open_file_find(thread, slot) ?: open_file_create(thread, slot);

	if (!open_file)
		return 0;
	open_file_end(open_file);

	struct path_record *record = path_begin(scratch, thread);
	__u64 path =
		owner == SCRATCH_FAULTS ? visible_path((void *)file) : path_of_file((void *)file);
	struct inode *seen = BPF_CORE_READ((struct path *)path, dentry, d_inode);
	struct inode *inode = BPF_CORE_READ((struct file *)file, f_inode);

	shmem_note_opened(thread, inode);
	record->open_file = ++thread->open_file_count;
	record->inode = BPF_CORE_READ(seen, i_ino);
	record->generation = BPF_CORE_READ(seen, i_generation);
	record->is_directory = (BPF_CORE_READ(inode, i_mode) & MODE_TYPE) == MODE_DIRECTORY;
	record->is_unlinked = !BPF_CORE_READ(inode, i_nlink);
	record->description = hash_mix(file) >> 40;
	record->is_descriptor = owner == SCRATCH_CALLS;
	add_place(owner, path, 0);
	if (!path_send(scratch))
		return 0;
	bpf_probe_read_kernel(&open_file->last_offset,
			      UNTRACED_OPEN_FILE_BYTES -
				      __builtin_offsetof(struct open_file, last_offset),
			      &blank_open_file);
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
	return 1;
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
static __always_inline struct open_file *open_file_obtain(const struct thread *thread, __u64 file,
							  struct inode *inode, __u64 slot,
							  bool *is_stored)
{
	struct open_file *open_file = open_file_find(thread, slot);

	*is_stored = true;
	if (open_file_has(open_file, file, inode))
		return open_file;
	*is_stored = !is_kernel_file(inode);
	return *is_stored && open_file_begin(file, slot) ? open_file_find(thread, slot) : NULL;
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

static __always_inline void note_call(struct open_file *open_file, struct traced_call call)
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
		open_file_send(open_file, CALLS_PER_RECORD);
}

/* Returns whether to stop. A thread's entries are removed only when the thread ends. */
__noinline int end_next_open_file(__u64 first, __u64 last)
{
	struct task_struct *task = current_task();
	struct thread *thread = thread_find(task);

	if (!thread || !thread->next_slot)
		return 1;

	struct open_file_key key = {thread->who.thread, thread->next_slot - 1};
	struct open_file *open_file = bpf_map_lookup_elem(&open_files, &key);

	if (!open_file)
		return 1;
	thread->next_slot = open_file->next_slot;
	if (key.slot >= first && key.slot <= last)
		open_file_end(open_file);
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
