/* Page faults on mapped files. The kernel's software event comes once a fault has been served. */
#pragma once

#include "bpf/mappings.bpf.h"
#include "bpf/open_files.bpf.h"

#define MAPPING_SHARED_WRITABLE 0xa

struct fault_context {
	__u64 registers[SAVED_REGISTERS];
	__u64 period, address;
};

/* Shared memory is a file too, but in no directory. */
static __always_inline bool is_mapped_file(struct file *file, struct inode *inode)
{
	struct dentry *dentry = BPF_CORE_READ(file, f_path.dentry);

	return (BPF_CORE_READ(inode, i_mode) & MODE_TYPE) == MODE_REGULAR &&
	       (BPF_CORE_READ(dentry, d_parent) != dentry || BPF_CORE_READ(inode, i_nlink));
}

/* Faults that the kernel takes on its own, as for direct I/O, are counted without an event. */
static __always_inline bool was_major(struct thread *thread, struct task_struct *task,
				      struct spent spent)
{
	__u64 major = BPF_CORE_READ(task, maj_flt), minor = BPF_CORE_READ(task, min_flt);
	bool is_major = major != thread->major_faults &&
			(minor == thread->minor_faults || spent.waiting_ns);

	thread->major_faults = major;
	thread->minor_faults = minor;
	return is_major;
}

__noinline int count_file_fault(__u64 file, __u64 flags, __u32 is_major, __u64 spent_ns)
{
	struct thread *thread = thread_find(current_task());
	struct inode *inode = BPF_CORE_READ((struct file *)file, f_inode);
	bool is_stored;

	if (!thread || !is_mapped_file((void *)file, inode))
		return 0;

	__u64 slot = shared_slot(SCRATCH_FAULTS, file);

	if (tables_are_crowded && !open_file_find(thread, slot)) {
		is_stored = !is_kernel_file(inode);
		count(thread, COUNTER_FILE_FAULTS, is_stored);
		count(thread, COUNTER_UNPLACED_FAULTS, is_stored);
		return is_stored;
	}

	struct open_file *open_file = open_file_obtain(thread, file, inode, slot, &is_stored);

	count(thread, COUNTER_FILE_FAULTS, is_stored);
	if (!open_file)
		return is_stored;

	struct usage *usage = &open_file->record.usage;
	__u64 now = clock_ns();

	usage->major_faults += is_major;
	usage->minor_faults += 1 - is_major;
	usage->writable_faults += (flags & MAPPING_SHARED_WRITABLE) == MAPPING_SHARED_WRITABLE;
	usage->fault_ns += spent_ns;
	span_extend(&usage->time, now, now);
	return 1;
}

SEC("perf_event")
int on_fault(struct fault_context *context)
{
	struct task_struct *task = current_task();
	struct thread *thread = thread_find(task);
	__u64 address = context->address;

	if (!thread || !thread->counts_calls)
		return 0;

	struct spent spent = thread->spent[SPENT_IN_FAULT];
	bool is_major = was_major(thread, task, spent);
	struct mm_struct *memory = BPF_CORE_READ(task, mm);
	__u64 mapped_pages = BPF_CORE_READ(memory, total_vm);

	thread->spent[SPENT_IN_FAULT] = (struct spent){0};
	/* Most faults are on new memory, one after another. */
	if (address >= thread->plain.start && address < thread->plain.end &&
	    mapped_pages == thread->plain.mapped_pages)
		return 0;
	if (BPF_CORE_READ(task, flags) & PF_EXITING ||
	    BPF_CORE_READ_BITFIELD_PROBED(task, in_execve))
		return 0;

	struct vm_area_struct *mapping = mapping_find(memory, address);

	if (!mapping) {
		count(thread, COUNTER_UNPLACED_FAULTS, 1);
		return 0;
	}

	__u64 file = (__u64)BPF_CORE_READ(mapping, vm_file);

	if (!file || !count_file_fault(file, BPF_CORE_READ(mapping, vm_flags), is_major,
				       spent.running_ns + spent.waiting_ns)) {
		thread->plain.start = BPF_CORE_READ(mapping, vm_start);
		thread->plain.end = BPF_CORE_READ(mapping, vm_end);
		thread->plain.mapped_pages = mapped_pages;
	}
	return 0;
}
