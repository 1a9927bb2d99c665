/* Whether the OOM killer ended a process, and at which limit. */
#pragma once

#include "bpf/threads.bpf.h"

#define SIGNAL_BITS 0x7f
#define SIGKILL 9
#define MAX_LIMITS 12
/* A charge that fails may leave the usage this far below the limit. */
#define MAX_CHARGE_PAGES 512

/* The innermost cgroup limit that was reached. If there is none, the node ran out of memory. */
__noinline __u64 limit_met(__u64 task)
{
	if (!bpf_core_enum_value_exists(enum cgroup_subsys_id, memory_cgrp_id) ||
	    !bpf_core_field_exists(struct mem_cgroup, memory.max))
		return OOM_OF_NODE;

	char *states = (char *)BPF_CORE_READ((struct task_struct *)task, cgroups) +
		       bpf_core_field_offset(struct css_set, subsys);
	__u64 group =
		first_word(states + bpf_core_enum_value(enum cgroup_subsys_id, memory_cgrp_id) *
					    sizeof(void *));
	struct page_counter *counter =
		(void *)(group + bpf_core_field_offset(struct mem_cgroup, memory));

#pragma nounroll
	for (int depth = 0; depth < MAX_LIMITS && counter; depth++) {
		__u64 limit = BPF_CORE_READ(counter, max);

		if (BPF_CORE_READ(counter, watermark) + MAX_CHARGE_PAGES >= limit)
			return limit ?: 1;
		counter = BPF_CORE_READ(counter, parent);
	}
	return OOM_OF_NODE;
}

/* The killer also marks a process that is exiting anyway, but sends it no signal. */
static __always_inline __u64 oom_limit_of(struct task_struct *task)
{
	if (!bpf_core_field_exists(struct signal_struct, oom_mm) ||
	    !BPF_CORE_READ(task, signal, oom_mm) ||
	    (BPF_CORE_READ(task, exit_code) & SIGNAL_BITS) != SIGKILL)
		return 0;
	return limit_met(as_number(task));
}
