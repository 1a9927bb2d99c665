/* Spells out where a file is, as its process sees it. The exit hook may not call d_path. */
#pragma once

#include "bpf/sending.bpf.h"

#define LONGEST_NAME_BYTES 256
#define LONGEST_PATH_BYTES 4096
#define TEXT_LIMIT (PATH_TEXT_BYTES - LONGEST_PATH_BYTES)
/* Leaves room for the type and the given path. */
#define WALK_LIMIT (TEXT_LIMIT - 4 * LONGEST_NAME_BYTES)
#define INTERNAL_NAMESPACE (-22L)

/* One program can interrupt another, so each has a desk of its own on each CPU. */
enum desk_owner {
	DESK_CALLS,
	DESK_RINGS,
	DESK_FAULTS,
	DESK_COUNT,
};

struct desk {
	struct dentry *dentry, *root_dentry;
	struct mount *mount, *root_mount;
	__u32 used;
	bool crosses_mounts, has_arrived;
	struct path_record record;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, DESK_COUNT);
	__type(key, __u32);
	__type(value, struct desk);
} desks SEC(".maps");

static __always_inline struct desk *desk_of(__u32 owner)
{
	return bpf_map_lookup_elem(&desks, &owner);
}

static __always_inline struct mount *mount_of(struct vfsmount *inner)
{
	return (void *)((char *)inner - bpf_core_field_offset(((struct mount *)0)->mnt));
}

static __always_inline void add_name(struct desk *desk, const void *name)
{
	__u64 used = desk->used;

	barrier_var(used);
	if (used > TEXT_LIMIT)
		return;

	long size = bpf_probe_read_kernel_str(desk->record.text + used, LONGEST_NAME_BYTES, name);

	desk->used += size > 0 ? size : 0;
}

/* Tells whether to stop. */
__noinline int step_up(__u32 owner)
{
	struct desk *desk = desk_of(owner);

	if (!desk || desk->used > WALK_LIMIT)
		return 1;

	struct dentry *dentry = desk->dentry, *parent = BPF_CORE_READ(dentry, d_parent);
	struct mount *mount = desk->mount;

	desk->has_arrived = true;
	if (dentry == desk->root_dentry && mount == desk->root_mount)
		return 1;
	if (dentry == BPF_CORE_READ(mount, mnt.mnt_root)) {
		struct mount *outer = BPF_CORE_READ(mount, mnt_parent);

		if (!desk->crosses_mounts || outer == mount)
			return 1;
		desk->dentry = BPF_CORE_READ(mount, mnt_mountpoint);
		desk->mount = outer;
	} else if (parent == dentry) {
		/* A file in no directory, such as a memfd, is its own mount point. */
		if (desk->crosses_mounts)
			add_name(desk, BPF_CORE_READ(dentry, d_name.name));
		return 1;
	} else {
		add_name(desk, BPF_CORE_READ(dentry, d_name.name));
		desk->dentry = parent;
	}
	desk->has_arrived = false;
	return 0;
}

static long step_up_again(__u32 round __attribute__((unused)), void *owner)
{
	return zero_or_one(step_up(*(__u32 *)owner));
}

/* Inline, since a program may be only 8 functions deep. */
static __always_inline void walk_up(__u32 owner)
{
	repeat(PATH_TEXT_BYTES, step_up_again, &owner);
}

static __always_inline void note_top(struct place *place, const struct desk *desk)
{
	struct mount *mount = desk->mount;
	struct dentry *dentry = desk->dentry;

	place->is_outside = dentry != desk->root_dentry || mount != desk->root_mount;
	place->is_cut = !desk->has_arrived;
	place->top_inode = place->is_outside ? 0 : BPF_CORE_READ(dentry, d_inode, i_ino);
	place->root_mount = BPF_CORE_READ(mount, mnt_id);
	place->top_mount = bpf_core_field_exists(mount->mnt_id_unique)
				   ? BPF_CORE_READ(mount, mnt_id_unique)
				   : place->root_mount;
}

/* Adds a place to the record. `path` is a struct path; `given` is the call's text, or 0. */
__noinline int add_place(__u32 owner, __u64 path, __u64 given)
{
	struct task_struct *task = (void *)bpf_get_current_task();
	struct desk *desk = desk_of(owner);

	if (!desk)
		return 0;

	struct place *place = &desk->record.places[desk->record.place_count++ & 1];
	struct fs_struct *view = BPF_CORE_READ(task, fs);
	struct mount *mount = mount_of(BPF_CORE_READ((struct path *)path, mnt));
	struct super_block *system = BPF_CORE_READ(mount, mnt.mnt_sb);

	place->mount = BPF_CORE_READ(mount, mnt_id);
	place->device = BPF_CORE_READ(system, s_dev);
	desk->root_dentry = BPF_CORE_READ(view, root.dentry);
	desk->root_mount = mount_of(BPF_CORE_READ(view, root.mnt));
	desk->dentry = BPF_CORE_READ((struct path *)path, dentry);
	desk->mount = mount;
	desk->crosses_mounts = false;
	place->starts[SEGMENT_INSIDE] = desk->used;
	walk_up(owner);

	struct dentry *point = desk->dentry;

	desk->crosses_mounts = true;
	place->starts[SEGMENT_POINT] = desk->used;
	walk_up(owner);
	note_top(place, desk);
	desk->dentry = point;
	desk->mount = NULL;
	desk->crosses_mounts = false;
	place->starts[SEGMENT_ROOT] = desk->used;
	walk_up(owner);
	place->starts[SEGMENT_TYPE] = desk->used;
	add_name(desk, BPF_CORE_READ(system, s_type, name));
	add_name(desk, BPF_CORE_READ(system, s_subtype));

	__u64 used = place->starts[SEGMENT_GIVEN] = desk->used;
	long size = 0;

	barrier_var(used);
	if (given && used <= TEXT_LIMIT)
		size = bpf_probe_read_user_str(desk->record.text + used, LONGEST_PATH_BYTES,
					       (void *)given);
	place->starts[SEGMENT_COUNT] = desk->used += size > 0 ? size : 0;
	return 0;
}

static __always_inline __u64 path_of_file(struct file *file)
{
	return (__u64)file + bpf_core_field_offset(file->f_path);
}

static __always_inline struct path_record *path_begin(struct desk *desk,
						      const struct thread *thread)
{
	struct path_record *record = &desk->record;

	__builtin_memset(record, 0, __builtin_offsetof(struct path_record, places));
	record->base.type = RECORD_PATH;
	record->base.time_ns = clock_ns();
	record->base.who = thread->who;
	desk->used = 0;
	return record;
}

static __always_inline bool path_send(struct desk *desk)
{
	__u64 used = desk->used;

	barrier_var(used);
	return used <= PATH_TEXT_BYTES &&
	       send_file_record(&desk->record.base,
				__builtin_offsetof(struct path_record, text) + used, is_tracing);
}
