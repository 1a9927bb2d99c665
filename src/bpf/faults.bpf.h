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
	       (BPF_CORE_READ(inode, i_nlink) || BPF_CORE_READ(dentry, d_parent) != dentry);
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

/*
 * A thread's first entry of mapped files is all that most programs need. Once it is full, a file's
 * key picks one of 8 more, and then one of 64. When that is full too, it is ended and used again.
 */
#define MAPPED_LEVELS 3
#define BITS_PER_LEVEL 3

static __always_inline __u64 mapped_slot(__u64 key, __u32 level)
{
	__u64 entries = 1ULL << level * BITS_PER_LEVEL;

	return FIRST_SHARED_SLOT(SCRATCH_COUNT) + entries + (key >> 48 & (entries - 1));
}

/* The kernel reuses the address of a closed file at once, and an inode's number too. Never 0. */
static __always_inline __u64 mapped_key(__u64 file, struct inode *inode)
{
	__u64 use = (__u64)generation_of(file, inode) << 32 | description_of(file);

	return hash_mix(hash_mix(BPF_CORE_READ(inode, i_ino)) ^ use) ?: 1;
}

/* Returns the file's place, or else the first free one, or else MAPPED_FILES. */
__noinline __u32 mapped_place(const struct mapped_files *mapped, __u64 key)
{
	__u32 place = 0;

	while (mapped && place < MAPPED_FILES && mapped->keys[place] && mapped->keys[place] != key)
		place++;
	return place;
}

/* Returns its place in the slot's entry, or MAPPED_FILES if it gets none. */
__noinline __u32 mapped_file_add(struct thread *thread, __u64 file, __u64 key, __u64 slot)
{
	struct path_scratch *scratch = scratch_of(SCRATCH_FAULTS);

	if (!thread || !scratch)
		return MAPPED_FILES;

	struct open_file *entry = open_file_find(thread, slot);

	if (!entry && tables_are_crowded) {
		count(thread, COUNTER_UNPLACED_FAULTS, 1);
		return MAPPED_FILES;
	}
	if (!entry && open_file_create(thread, slot))
		entry = open_file_find(thread, slot);
	if (!entry)
		return MAPPED_FILES;

	struct usage_record *record = &entry->record;

	if (record->mapped.keys[MAPPED_FILES - 1])
		open_file_end(thread, slot);

	__u64 place = record->is_last ? 0 : mapped_place(&record->mapped, key) % MAPPED_FILES;
	struct path_record *path = path_begin(scratch, thread);
	__u64 visible = visible_path((void *)file);

	describe_opening(thread, path, file, visible);
	path->shares_entry = place != 0;
	add_place(scratch, visible, 0);
	if (!path_send(scratch))
		return MAPPED_FILES;
	if (record->is_last)
		open_file_clear(entry);
	record->mapped.keys[place] = key;
	record->mapped.files[place].open_file = path->open_file;
	record->mapped.files[place].size = BPF_CORE_READ((struct file *)file, f_inode, i_size);
	if (place)
		return place;
	record->base = path->base;
	record->base.type = RECORD_USAGE;
	record->has_mapped_files = true;
	barrier();
	record->open_file = record->open_file_again = path->open_file;
	return place;
}

/* Returns whether the file is a stored one. */
__noinline int count_file_fault(struct thread *thread, __u64 file, __u64 flags, __u32 is_major,
				__u64 spent_ns)
{
	struct inode *inode = BPF_CORE_READ((struct file *)file, f_inode);

	if (!thread || !is_mapped_file((void *)file, inode))
		return false;

	__u64 key = mapped_key(file, inode), slot, place = MAPPED_FILES;
	struct open_file *entry;

	for (__u32 level = 0; level < MAPPED_LEVELS && place == MAPPED_FILES; level++) {
		slot = mapped_slot(key, level);
		entry = open_file_find(thread, slot);
		place = entry && entry->record.open_file ? mapped_place(&entry->record.mapped, key)
							 : 0;
	}
	if (!entry || !entry->record.open_file ||
	    entry->record.mapped.keys[place % MAPPED_FILES] != key) {
		if (is_kernel_file(inode))
			return false;
		place = mapped_file_add(thread, file, key, slot);
		entry = open_file_find(thread, slot);
	}
	count(thread, COUNTER_FILE_FAULTS, 1);
	barrier_var(place);
	if (!entry || place >= MAPPED_FILES)
		return true;

	struct mapped_file *mapped = &entry->record.mapped.files[place];
	__u64 now = clock_ns();

	mapped->major_faults += is_major;
	mapped->minor_faults += 1 - is_major;
	mapped->writable_faults += (flags & MAPPING_SHARED_WRITABLE) == MAPPING_SHARED_WRITABLE;
	mapped->fault_ns += spent_ns;
	span_extend(&mapped->time, now, now);
	entry->record.usage.time.to = now;
	return true;
}

SEC("perf_event")
int on_fault(struct fault_context *context)
{
	struct task_struct *task = current_task();
	struct thread *thread = thread_find_among_all(task);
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

	if (!file || !count_file_fault(thread, file, BPF_CORE_READ(mapping, vm_flags), is_major,
				       spent.running_ns + spent.waiting_ns)) {
		thread->plain.start = BPF_CORE_READ(mapping, vm_start);
		thread->plain.end = BPF_CORE_READ(mapping, vm_end);
		thread->plain.mapped_pages = mapped_pages;
	}
	return 0;
}
