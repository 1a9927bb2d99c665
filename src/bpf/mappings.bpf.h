/*
 * The mapping that holds an address. bpf_find_vma would take a lock that all of a process's threads
 * share, and with interrupts off it needs one more to release it: 10 us in a virtual machine.
 */
#pragma once

#include "bpf/threads.bpf.h"

/* A pointer to a node of the kernel's maple tree has the node's kind in its low bits. */
#define NODE_ALIGNMENT 256
#define NODE_KIND(tagged) ((tagged) >> 3 & 0xf)
#define NODE_LEAF 1
#define NODE_WITH_GAPS 3
#define MAX_PIVOTS 15
#define MAX_TREE_LEVELS 8

/* Pivot N is the last address of slot N. A pivot of 0, or none, ends the node. */
__noinline __u64 tree_step(__u64 tagged, __u64 address)
{
	__u64 pivots[MAX_PIVOTS], child = 0;
	__u64 node = tagged & -(__u64)NODE_ALIGNMENT, slot = 0;
	__u64 first_pivot = bpf_core_field_offset(struct maple_range_64, pivot);
	__u64 first_slot = NODE_KIND(tagged) == NODE_WITH_GAPS
				   ? bpf_core_field_offset(struct maple_arange_64, slot)
				   : bpf_core_field_offset(struct maple_range_64, slot);

	bpf_probe_read_kernel(pivots, sizeof(pivots), (void *)(node + first_pivot));
#pragma unroll
	for (int i = 0; i < MAX_PIVOTS; i++) {
		if (first_pivot + i * sizeof(__u64) >= first_slot || pivots[i] - 1 >= address - 1)
			break;
		slot++;
	}
	read_kernel(&child, sizeof(child), (void *)(node + first_slot + slot * sizeof(__u64)));
	return child;
}

/* Another thread may be changing the tree, so what is found is checked. NULL if that fails. */
static __always_inline struct vm_area_struct *mapping_find(struct mm_struct *memory, __u64 address)
{
	__u64 entry = (__u64)BPF_CORE_READ(memory, mm_mt.ma_root);
	bool was_leaf = false;

#pragma nounroll
	for (int level = 0; level < MAX_TREE_LEVELS && !was_leaf; level++) {
		was_leaf = NODE_KIND(entry) == NODE_LEAF;
		entry = tree_step(entry, address);
	}

	struct vm_area_struct *mapping = (void *)entry;

	if (BPF_CORE_READ(mapping, vm_mm) != memory || address < BPF_CORE_READ(mapping, vm_start) ||
	    address >= BPF_CORE_READ(mapping, vm_end))
		return NULL;
	return mapping;
}
