/*
 * Finds processes that opt in to recording through their environment. No other process's
 * environment leaves the kernel.
 */
#pragma once

#include "bpf/containers.bpf.h"

/* The id of a version 2 cgroup, or 0 for the whole node. */
const volatile __u64 opt_in_cgroup;

volatile __u32 ids_issued;

/* The daemon numbers its own recordings from 1. */
#define FIRST_OPTED_IN_RECORDING (1U << 31)
#define CPU_BITS 13
#define MAX_CGROUP_DEPTH 32
#define CHUNK_BYTES 192
#define MAX_CHUNKS 32768
#define IS_TEXT(chunk, literal) starts_with(chunk, literal, sizeof(literal))

__noinline int is_in_opt_in_cgroup(void)
{
	struct task_struct *task = (void *)bpf_get_current_task();
	struct kernfs_node *node = BPF_CORE_READ(task, cgroups, dfl_cgrp, kn);

	for (int depth = 0; node && depth < MAX_CGROUP_DEPTH; depth++) {
		if (BPF_CORE_READ(node, id) == opt_in_cgroup)
			return true;
		node = bpf_core_field_exists(node->parent) ? BPF_CORE_READ(node, parent)
							   : BPF_CORE_READ(node, __parent);
	}
	return false;
}

struct environment_search {
	__u64 next, end;
	__u32 is_within_variable, has_found;
};

/* Returns whether to stop. A long variable is skipped in chunks. */
__noinline int search_chunk(struct environment_search *search)
{
	char chunk[CHUNK_BYTES] = {};

	if (!search || search->next >= search->end)
		return 1;

	long size = bpf_probe_read_user_str(chunk, sizeof(chunk), (void *)search->next);

	search->has_found = !search->is_within_variable &&
			    (IS_TEXT(chunk, "WHORL=1") || IS_TEXT(chunk, "ENABLE_IO_PROFILING=1"));
	search->is_within_variable = size == sizeof(chunk);
	search->next += size - search->is_within_variable;
	return size <= 0 || search->has_found;
}

static long search_further(__u32 round __attribute__((unused)), void *search)
{
	return zero_or_one(search_chunk(search));
}

/* Two CPUs may read the same count, so each id has its CPU's number too. */
static __always_inline __u32 enter_under_new_id(const struct recording_settings *settings)
{
	atomic_add(&ids_issued, 1);

	__u32 id = FIRST_OPTED_IN_RECORDING | ids_issued << CPU_BITS | bpf_get_smp_processor_id();

	return bpf_map_update_elem(&settings_table, &id, settings, BPF_NOEXIST) ? 0 : id;
}

/* Gives the id of a new recording for the current process, or 0. */
static __always_inline __u32 begin_if_opted_in(void)
{
	struct task_struct *task = (void *)bpf_get_current_task();
	struct environment_search search = {BPF_CORE_READ(task, mm, env_start),
					    BPF_CORE_READ(task, mm, env_end), 0, 0};

	if (opt_in_cgroup && !is_in_opt_in_cgroup())
		return 0;
	repeat(MAX_CHUNKS, search_further, &search);

	struct recording_settings settings = {.owner = BPF_CORE_READ(task, real_cred, uid.val),
					      .group = BPF_CORE_READ(task, real_cred, gid.val),
					      .id_namespace = own_pid_namespace,
					      .scope = opted_in_scope,
					      .is_opted_in = true};

	if (!search.has_found || !may_see((__u64)task, settings.owner))
		return 0;

	/* The ids wrap around, and an old recording may still have this one. */
	__u32 id = enter_under_new_id(&settings) ?: enter_under_new_id(&settings);

	if (id)
		bpf_map_update_elem(&recordings, &id, &(struct recording_losses){0}, BPF_NOEXIST);
	return id;
}

/* Called when the recording's first record is lost, because the daemon then never learns of it. */
static __always_inline void end_if_opted_in(__u32 id)
{
	const struct recording_settings *settings = bpf_map_lookup_elem(&settings_table, &id);

	if (!settings || !settings->is_opted_in)
		return;
	bpf_map_delete_elem(&settings_table, &id);
	bpf_map_delete_elem(&recordings, &id);
}
