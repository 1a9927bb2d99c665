/*
 * Tracks each process's open descriptors. After a close there is no file left to inspect, and in a
 * thread pool the closing thread may never have used the descriptor.
 */
#pragma once

#include "bpf/open_files.bpf.h"

#define MAX_DESCRIPTORS 8192
/* The entry under this number describes the process's last close_range. */
#define RANGE_OF_DESCRIPTORS ((__u64)-1)

struct descriptor_key {
	__u64 process, number;
};

struct opened_file {
	__u64 path[2];	   /* a struct path */
	__u64 file, inode; /* `file` is 0 once it is closed */
	__u64 opened_ns;
	__u32 name_hash, mount;
};

struct descriptor {
	/* A number is free before its close returns, so another thread's open can be seen first. */
	struct opened_file current, overtaken;
	/* The last close, and the last close by a thread other than the opener. */
	__u64 closed_ns, taken_away_ns;
	__u32 first, last; /* of a range */
};

/* The LRU policy evicts the entries of ended processes first. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, MAX_DESCRIPTORS);
	__type(key, struct descriptor_key);
	__type(value, struct descriptor);
} descriptors SEC(".maps");

static __always_inline struct descriptor *descriptor_find(const struct thread *thread, __u64 number)
{
	return bpf_map_lookup_elem(&descriptors,
				   &(struct descriptor_key){thread->who.process, number});
}

static __always_inline struct descriptor *descriptor_obtain(const struct thread *thread,
							    __u64 number)
{
	static const struct descriptor blank;
	struct descriptor_key key = {thread->who.process, number};
	struct descriptor *found = bpf_map_lookup_elem(&descriptors, &key);

	if (found)
		return found;
	bpf_map_update_elem(&descriptors, &key, &blank, BPF_NOEXIST);
	return bpf_map_lookup_elem(&descriptors, &key);
}

static __always_inline __u32 opened_mount(const struct opened_file *opened)
{
	struct mount *mount = mount_of((void *)opened->path[0]);

	return BPF_CORE_READ(mount, mnt_id);
}

static __always_inline void descriptor_note_open(const struct thread *thread, __u32 number,
						 const struct open_file *open_file, __u64 now)
{
	struct descriptor *noted = descriptor_obtain(thread, number);
	struct file *file = (void *)open_file->file;
	struct path *path = (void *)path_of_file(file);

	if (!noted)
		return;
	if (noted->current.file)
		noted->overtaken = noted->current;

	struct opened_file *opened = &noted->current;

	bpf_probe_read_kernel(opened->path, sizeof(opened->path), path);
	opened->file = open_file->file;
	opened->inode = open_file->inode;
	opened->opened_ns = now;
	opened->name_hash = BPF_CORE_READ(path, dentry, d_name.hash);
	opened->mount = opened_mount(opened);
}

static __always_inline bool was_opened_here(const struct open_file *open_file)
{
	return USAGE_METADATA(&open_file->record.usage, OPERATION_OPEN).calls;
}

/* Whether no other thread has closed it since this one last used it. */
static __always_inline bool descriptor_still_has(const struct descriptor *noted,
						 const struct open_file *open_file)
{
	return (was_opened_here(open_file) ? noted->taken_away_ns : noted->closed_ns) <
	       open_file->record.usage.time.to;
}

/* `own` is the closing thread's entry for the file, or NULL. Returns what is known of the file. */
static __always_inline struct opened_file *
descriptor_closing(struct descriptor *noted, const struct open_file *own, __u64 now)
{
	struct opened_file *earlier = &noted->overtaken;

	if (earlier->file && (!own || (earlier->file == own->file && earlier->inode == own->inode)))
		return earlier;
	noted->closed_ns = now;
	if (!own || !was_opened_here(own))
		noted->taken_away_ns = now;
	return &noted->current;
}

static __always_inline void descriptor_note_range(const struct thread *thread, __u32 first,
						  __u32 last)
{
	struct descriptor *range = descriptor_obtain(thread, RANGE_OF_DESCRIPTORS);

	if (!range)
		return;
	range->closed_ns = clock_ns();
	range->first = first;
	range->last = last;
}

/*
 * The close has released the path, which may have been reused since. A removed file keeps its name.
 */
__noinline int opened_has_path(struct thread *thread, __u32 number, struct opened_file *opened)
{
	if (!thread || !opened)
		return false;

	struct descriptor *range = descriptor_find(thread, RANGE_OF_DESCRIPTORS);
	struct dentry *dentry = (void *)opened->path[1];

	if (range && range->closed_ns > opened->opened_ns && number >= range->first &&
	    number <= range->last)
		return false;
	return opened->file && opened->mount == opened_mount(opened) &&
	       (opened->name_hash == BPF_CORE_READ(dentry, d_name.hash) ||
		opened->inode == BPF_CORE_READ(dentry, d_inode, i_ino));
}
