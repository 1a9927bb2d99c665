/* Builds a file's path as its process sees it. The sys_exit hook may not call d_path. */
#pragma once

#include "bpf/sending.bpf.h"

#define MAX_NAME_BYTES 256
#define MAX_PATH_BYTES 4096
#define TEXT_LIMIT (PATH_TEXT_BYTES - MAX_PATH_BYTES)
/* Leaves room for the type, and for a rename's second given path. */
#define WALK_LIMIT (TEXT_LIMIT - 4 * MAX_NAME_BYTES)
#define INTERNAL_NAMESPACE (-22L)

/* One program can interrupt another, so each has its own per-CPU scratch space. */
enum scratch_owner {
	SCRATCH_CALLS,
	SCRATCH_RINGS,
	SCRATCH_FAULTS,
	SCRATCH_COUNT,
};

struct path_scratch {
	struct dentry *dentry, *root_dentry;
	struct mount *mount, *root_mount;
	__u32 used;
	bool crosses_mounts, has_arrived;
	struct path_record record;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, SCRATCH_COUNT);
	__type(key, __u32);
	__type(value, struct path_scratch);
} path_scratches SEC(".maps");

static __always_inline struct path_scratch *scratch_of(__u32 owner)
{
	return bpf_map_lookup_elem(&path_scratches, &owner);
}

static __always_inline struct mount *mount_of(struct vfsmount *inner)
{
	return (void *)((char *)inner - bpf_core_field_offset(((struct mount *)0)->mnt));
}

static __always_inline void add_name(struct path_scratch *scratch, const void *name)
{
	__u64 used = scratch->used;

	barrier_var(used);
	if (used > TEXT_LIMIT)
		return;

	long size = bpf_probe_read_kernel_str(scratch->record.text + used, MAX_NAME_BYTES, name);

	scratch->used += size > 0 ? size : 0;
}

/* Returns whether to stop. */
__noinline int step_up(struct path_scratch *scratch)
{
	if (!scratch || scratch->used > WALK_LIMIT)
		return 1;

	struct dentry *dentry = scratch->dentry, *parent = BPF_CORE_READ(dentry, d_parent);
	struct mount *mount = scratch->mount;

	scratch->has_arrived = true;
	if (dentry == scratch->root_dentry && mount == scratch->root_mount)
		return 1;
	if (dentry == BPF_CORE_READ(mount, mnt.mnt_root)) {
		struct mount *outer = BPF_CORE_READ(mount, mnt_parent);

		if (!scratch->crosses_mounts || outer == mount)
			return 1;
		scratch->dentry = BPF_CORE_READ(mount, mnt_mountpoint);
		scratch->mount = outer;
	} else if (parent == dentry) {
		/* A file in no directory, such as a memfd, is its own mount point. */
		if (scratch->crosses_mounts)
			add_name(scratch, BPF_CORE_READ(dentry, d_name.name));
		return 1;
	} else {
		add_name(scratch, BPF_CORE_READ(dentry, d_name.name));
		scratch->dentry = parent;
	}
	scratch->has_arrived = false;
	return 0;
}

static long step_up_again(__u32 round __attribute__((unused)), void *scratch)
{
	return zero_or_one(step_up(*(struct path_scratch **)scratch));
}

/* Inline, since a program may be only 8 functions deep. */
static __always_inline void walk_up(struct path_scratch *scratch)
{
	repeat(PATH_TEXT_BYTES, step_up_again, &scratch);
}

static __always_inline void note_top(struct path_location *place,
				     const struct path_scratch *scratch)
{
	struct mount *mount = scratch->mount;
	struct dentry *dentry = scratch->dentry;

	place->is_outside = dentry != scratch->root_dentry || mount != scratch->root_mount;
	place->is_cut = !scratch->has_arrived;
	place->top_inode = place->is_outside ? 0 : BPF_CORE_READ(dentry, d_inode, i_ino);
	place->root_mount = BPF_CORE_READ(mount, mnt_id);
	place->top_mount = bpf_core_field_exists(mount->mnt_id_unique)
				   ? BPF_CORE_READ(mount, mnt_id_unique)
				   : place->root_mount;
}

/* Returns whether the path is absolute. */
static __always_inline bool add_given_path(struct path_scratch *scratch, __u64 given)
{
	__u64 used = scratch->used;

	barrier_var(used);
	if (!given || used > TEXT_LIMIT)
		return false;

	char *text = scratch->record.text + used;
	long size = bpf_probe_read_user_str(text, MAX_PATH_BYTES, (void *)given);

	scratch->used += size > 0 ? size : 0;
	return *text == '/';
}

/*
 * Adds a location to the record. `given` is the call's argument, or 0. Unless that is absolute, it
 * starts from the struct path at `path`, or without one from the current directory.
 */
__noinline int add_place(struct path_scratch *scratch, __u64 path, __u64 given)
{
	struct task_struct *task = (void *)bpf_get_current_task();

	if (!scratch)
		return 0;

	struct path_location *place = &scratch->record.places[scratch->record.place_count++ & 1];
	struct fs_struct *view = BPF_CORE_READ(task, fs);

	place->starts[SEGMENT_GIVEN] = scratch->used;
	if (add_given_path(scratch, given))
		path = (__u64)view + bpf_core_field_offset(view->root);
	else if (!path)
		path = (__u64)view + bpf_core_field_offset(view->pwd);

	struct mount *mount = mount_of(BPF_CORE_READ((struct path *)path, mnt));
	struct super_block *system = BPF_CORE_READ(mount, mnt.mnt_sb);

	place->mount = BPF_CORE_READ(mount, mnt_id);
	place->device = BPF_CORE_READ(system, s_dev);
	scratch->root_dentry = BPF_CORE_READ(view, root.dentry);
	scratch->root_mount = mount_of(BPF_CORE_READ(view, root.mnt));
	scratch->dentry = BPF_CORE_READ((struct path *)path, dentry);
	scratch->mount = mount;
	scratch->crosses_mounts = false;
	place->starts[SEGMENT_INSIDE] = scratch->used;
	walk_up(scratch);

	struct dentry *point = scratch->dentry;

	scratch->crosses_mounts = true;
	place->starts[SEGMENT_POINT] = scratch->used;
	walk_up(scratch);
	note_top(place, scratch);
	scratch->dentry = point;
	scratch->mount = NULL;
	scratch->crosses_mounts = false;
	place->starts[SEGMENT_ROOT] = scratch->used;
	walk_up(scratch);
	place->starts[SEGMENT_TYPE] = scratch->used;
	add_name(scratch, BPF_CORE_READ(system, s_type, name));
	add_name(scratch, BPF_CORE_READ(system, s_subtype));
	place->starts[SEGMENT_COUNT] = scratch->used;
	return 0;
}

static __always_inline __u64 path_of_file(struct file *file)
{
	return (__u64)file + bpf_core_field_offset(file->f_path);
}

static __always_inline struct path_record *path_begin(struct path_scratch *scratch,
						      const struct thread *thread)
{
	struct path_record *record = &scratch->record;

	__builtin_memset(record, 0, __builtin_offsetof(struct path_record, places));
	record->base.type = RECORD_PATH;
	record->base.time_ns = clock_ns();
	record->base.who = thread->who;
	record->sampled_call = thread->sampled_call * call_has_taken_time(thread);
	scratch->used = 0;
	return record;
}

/* Returns whether it was sent. */
__noinline int path_send(struct path_scratch *scratch)
{
	if (!scratch)
		return false;

	__u64 used = scratch->used;

	barrier_var(used);
	return used <= PATH_TEXT_BYTES &&
	       send_file_record(&scratch->record.base,
				__builtin_offsetof(struct path_record, text) + used, is_tracing);
}
