/* Processes that ask to be recorded through their environment. No other's leaves the kernel. */
#pragma once

#include "bpf/containers.bpf.h"

/* Below 0 where the site does not offer it. */
const volatile __s32 opted_in_scope;
/* The id of a version 2 cgroup, or 0 for the whole node. */
const volatile __u64 opting_cgroup;

volatile __u32 ids_drawn;

/* The daemon numbers its own recordings from 1. */
#define FIRST_OPTED_IN_RECORDING (1U << 31)
#define CPU_BITS 13
#define DEEPEST_CGROUP 32
#define PIECE_BYTES 192
#define MOST_PIECES 32768
#define IS_TEXT(piece, literal) starts_with(piece, literal, sizeof(literal))

__noinline int is_in_opting_cgroup(void)
{
	struct task_struct *task = (void *)bpf_get_current_task();
	struct kernfs_node *node = BPF_CORE_READ(task, cgroups, dfl_cgrp, kn);

	for (int depth = 0; node && depth < DEEPEST_CGROUP; depth++) {
		if (BPF_CORE_READ(node, id) == opting_cgroup)
			return true;
		node = bpf_core_field_exists(node->parent) ? BPF_CORE_READ(node, parent)
							   : BPF_CORE_READ(node, __parent);
	}
	return false;
}

struct search {
	__u64 next, end;
	__u32 is_within_variable, has_found;
};

/* Tells whether to stop. A long variable is passed in pieces. */
__noinline int search_piece(struct search *search)
{
	char piece[PIECE_BYTES] = {};

	if (!search || search->next >= search->end)
		return 1;

	long size = bpf_probe_read_user_str(piece, sizeof(piece), (void *)search->next);

	search->has_found = !search->is_within_variable &&
			    (IS_TEXT(piece, "WHORL=1") || IS_TEXT(piece, "ENABLE_IO_PROFILING=1"));
	search->is_within_variable = size == sizeof(piece);
	search->next += size - search->is_within_variable;
	return size <= 0 || search->has_found;
}

static long search_further(__u32 round __attribute__((unused)), void *search)
{
	return zero_or_one(search_piece(search));
}

/* Two CPUs may read the same count, so each id has its CPU's number too. */
static __always_inline __u32 enter_under_new_id(const struct terms *terms)
{
	atomic_add(&ids_drawn, 1);

	__u32 id = FIRST_OPTED_IN_RECORDING | ids_drawn << CPU_BITS | bpf_get_smp_processor_id();

	return bpf_map_update_elem(&terms_table, &id, terms, BPF_NOEXIST) ? 0 : id;
}

/* Gives the id of a new recording for the current process, or 0. */
static __always_inline __u32 begin_if_opted_in(void)
{
	struct task_struct *task = (void *)bpf_get_current_task();
	struct search search = {BPF_CORE_READ(task, mm, env_start),
				BPF_CORE_READ(task, mm, env_end), 0, 0};

	if (opting_cgroup && !is_in_opting_cgroup())
		return 0;
	repeat(MOST_PIECES, search_further, &search);

	struct terms terms = {.owner = BPF_CORE_READ(task, real_cred, uid.val),
			      .group = BPF_CORE_READ(task, real_cred, gid.val),
			      .viewer = own_pid_namespace,
			      .scope = opted_in_scope,
			      .is_opted_in = true};

	if (!search.has_found || !may_see((__u64)task, terms.owner))
		return 0;

	/* The ids come round again, and a recording may last that long. */
	__u32 id = enter_under_new_id(&terms) ?: enter_under_new_id(&terms);

	if (id)
		bpf_map_update_elem(&recordings, &id, &(struct recording_losses){0}, BPF_NOEXIST);
	return id;
}

/* For when its first record is lost, so that the daemon never learns of it. */
static __always_inline void end_if_opted_in(__u32 id)
{
	const struct terms *terms = bpf_map_lookup_elem(&terms_table, &id);

	if (!terms || !terms->is_opted_in)
		return;
	bpf_map_delete_elem(&terms_table, &id);
	bpf_map_delete_elem(&recordings, &id);
}
