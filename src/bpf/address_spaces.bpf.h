/*
 * Whoever reads a process's smaps or maps holds its address space. If the process ends meanwhile,
 * its pages are freed by that reader, which may be the recorder or any monitor.
 */
#pragma once

#include "bpf/calls.bpf.h"
#include "bpf/pages.bpf.h"

/* The kernel reuses the address of an mm, but hardly ever with the same stack address. */
struct address_space_key {
	__u64 mm, arguments;
};

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 4096);
	__type(key, struct address_space_key);
	__type(value, struct page_owner);
} address_spaces SEC(".maps");

static __always_inline struct address_space_key address_space_key(struct mm_struct *mm)
{
	return (struct address_space_key){(__u64)mm, BPF_CORE_READ(mm, arg_start)};
}

static __always_inline void address_space_note(const struct thread *thread,
					       struct task_struct *task)
{
	if (!is_counting_pages)
		return;

	struct address_space_key key = address_space_key(BPF_CORE_READ(task, mm));
	struct page_owner owner = {0, thread->pages.group, thread->who.recording};

	bpf_map_update_elem(&address_spaces, &key, &owner, BPF_ANY);
}

static __always_inline bool is_in_read(struct task_struct *task)
{
	struct pt_regs *registers = user_registers(task);
	int call = BPF_CORE_READ(registers, CALL_NUMBER);

	return call == __NR_read || call == __NR_pread64;
}

/* For a task in a read. Returns the owner of the address space whose /proc file that is, if any. */
static __always_inline const struct page_owner *address_space_being_read(struct task_struct *task)
{
	struct pt_regs *registers = user_registers(task);
	struct file *file = descriptor_file(task, BPF_CORE_READ(registers, ARGUMENT_0));
	struct seq_file *text = BPF_CORE_READ(file, private_data);
	struct proc_maps_private *walk = BPF_CORE_READ(text, private);
	struct address_space_key key = address_space_key(
		bpf_core_field_exists(walk->mm)		   ? BPF_CORE_READ(walk, mm)
		: bpf_core_field_exists(walk->lock_ctx.mm) ? BPF_CORE_READ(walk, lock_ctx.mm)
							   : NULL);

	return bpf_map_lookup_elem(&address_spaces, &key);
}
