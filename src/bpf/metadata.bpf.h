/* File calls that move no data. */
#pragma once

#include "bpf/call_forms.bpf.h"
#include "bpf/descriptors.bpf.h"

#define AT_CURRENT_DIRECTORY (-100)
#define RENAME_SWAPS 0x2
#define CLOSE_ONLY_AT_EXEC 0x4
#define ERROR_BAD_DESCRIPTOR 9
#define ERROR_INVALID 22
/* From here on, the kernel restarts the call. */
#define FIRST_INTERNAL_ERROR 512

static __always_inline __u64 take_call_ns(struct thread *thread)
{
	__u64 ns =
		thread->spent[SPENT_IN_CALL].running_ns + thread->spent[SPENT_IN_CALL].waiting_ns;

	thread->spent[SPENT_IN_CALL] = (struct spent){0};
	return ns;
}

static __always_inline bool is_file_or_directory(struct inode *inode)
{
	__u32 type = BPF_CORE_READ(inode, i_mode) & MODE_TYPE;

	return type == MODE_REGULAR || type == MODE_DIRECTORY;
}

static __always_inline void note_metadata_call(struct thread *thread, struct open_file *open_file,
					       __u64 slot, __u32 operation, __u64 now)
{
	note_call(thread, open_file, slot,
		  (struct traced_call){now, call_duration_ns(thread, now), -1, 0, operation});
}

/* Returns the number of such calls so far. */
static __always_inline __u64 add_metadata_call(struct thread *thread, struct call_totals *totals)
{
	totals->ns += take_call_ns(thread);
	return ++totals->calls;
}

/* For any operation but an open or a close. */
__noinline int count_on_open_file(struct thread *thread, __u64 file, __u64 slot, __u32 operation)
{
	struct inode *inode = BPF_CORE_READ((struct file *)file, f_inode);
	bool is_stored;

	if (!thread || !is_file_or_directory(inode))
		return 0;

	struct open_file *open_file = open_file_obtain(thread, file, inode, slot, &is_stored);
	__u64 index = operation - DIRECTIONS;

	barrier_var(index);
	if (!is_stored || index >= OPERATION_COUNT - DIRECTIONS)
		return 0;
	thread->totals.counters[COUNTER_OPERATION + DIRECTIONS + index]++;
	if (!open_file)
		return 0;

	struct usage *usage = &open_file->record.usage;
	__u64 calls = add_metadata_call(thread, &usage->metadata[index]);

	if (operation == OPERATION_SEEK) {
		open_file->has_sought = true;
		if (!is_clock_due(open_file, CLOCKED_SEEKS, calls))
			return 0;
		note_clock_read(open_file, CLOCKED_SEEKS, calls);
	} else if (operation == OPERATION_OTHER) {
		/* These are the bytes that fadvise and readahead fetch. */
		usage->moved[OPERATION_READ].fetched_bytes +=
			take_fetched_bytes(thread, (void *)thread->task);
	}
	note_metadata_call(thread, open_file, slot, operation, clock_ns());
	return 0;
}

__noinline int count_open(struct thread *thread, __u32 descriptor)
{
	if (!thread)
		return 0;

	struct file *file = own_file(thread, descriptor);

	if (!is_file_or_directory(BPF_CORE_READ(file, f_inode)))
		return 0;

	enum naming naming = open_file_begin(thread, (__u64)file, descriptor);

	if (naming != NAMING_NOT_STORED)
		count(thread, COUNTER_OPERATION + OPERATION_OPEN, 1);

	struct open_file *open_file =
		naming == NAMING_DONE ? open_file_find(thread, descriptor) : NULL;

	if (!open_file)
		return 0;

	__u64 now = clock_ns();

	add_metadata_call(thread, &USAGE_METADATA(&open_file->record.usage, OPERATION_OPEN));
	descriptor_note_open(thread, descriptor, open_file, now);
	note_metadata_call(thread, open_file, descriptor, OPERATION_OPEN, now);
	return 0;
}

/* A read at address 0 would cost a page fault. */
static __always_inline char first_letter(__u64 name)
{
	char letter = 0;

	if (name)
		bpf_probe_read_user(&letter, 1, (void *)name);
	return letter;
}

/* Where a relative name starts from, as add_place takes it. */
__noinline __u64 start_of_name(struct thread *thread, int descriptor)
{
	struct file *directory = thread ? own_file(thread, descriptor) : NULL;

	return directory ? path_of_file(directory) : 0;
}

__noinline int begin_call_report(struct path_scratch *scratch, struct thread *thread,
				 __u32 operation, __u32 error)
{
	if (!scratch || !thread)
		return 0;

	struct path_record *record = path_begin(scratch, thread);

	count(thread, error ? COUNTER_FAILED_CALLS : COUNTER_OPERATION + operation, 1);
	record->operation = operation;
	record->error = error;
	record->spent_ns = take_call_ns(thread);
	record->duration_ns = call_duration_ns(thread, record->base.time_ns);
	return 0;
}

/* For a call on the struct path at `path`, or without one on that open file of the thread. */
__noinline int report_call(struct thread *thread, __u32 operation, __u32 error, __u64 path,
			   __u32 open_file)
{
	struct path_scratch *scratch = scratch_of(SCRATCH_CALLS);

	if (!scratch)
		return 0;
	begin_call_report(scratch, thread, operation, error);
	scratch->record.open_file = open_file;
	if (path)
		add_place(scratch, path, 0);
	return path_send(scratch);
}

__noinline int report_failure(struct thread *thread, __u32 operation, __u32 error, __u32 descriptor)
{
	if (!thread)
		return 0;

	struct file *file = own_file(thread, descriptor);
	struct inode *inode = BPF_CORE_READ(file, f_inode);

	if (error < FIRST_INTERNAL_ERROR && is_file_or_directory(inode) && !is_kernel_file(inode))
		report_call(thread, operation, error, path_of_file(file), 0);
	return 0;
}

/* For a descriptor that the thread has no entry for. It may be known from another thread's open. */
static __always_inline void count_foreign_close(struct thread *thread, struct descriptor *noted,
						__u32 descriptor, __u32 error)
{
	struct opened_file *opened = descriptor_closing(noted, NULL, clock_ns());

	if (error != ERROR_BAD_DESCRIPTOR && opened_has_path(thread, descriptor, opened))
		report_call(thread, OPERATION_CLOSE, error, as_number(opened->path), 0);
	opened->file = 0;
}

/* A network file system may report a full disk only at the close. */
__noinline int count_close(struct thread *thread, __u32 descriptor, __u32 error)
{
	if (!thread)
		return 0;

	struct open_file *open_file = open_file_find(thread, descriptor);
	struct descriptor *noted = descriptor_find(thread, descriptor);

	if (!open_file || !open_file->record.open_file ||
	    (noted && !descriptor_still_has(noted, open_file))) {
		if (noted)
			count_foreign_close(thread, noted, descriptor, error);
		open_file_end(thread, descriptor);
		return 0;
	}

	__u64 now = clock_ns();

	if (noted)
		descriptor_closing(noted, open_file, now)->file = 0;
	if (!error) {
		count(thread, COUNTER_OPERATION + OPERATION_CLOSE, 1);
		add_metadata_call(thread,
				  &USAGE_METADATA(&open_file->record.usage, OPERATION_CLOSE));
		note_metadata_call(thread, open_file, descriptor, OPERATION_CLOSE, now);
	} else if (error != ERROR_BAD_DESCRIPTOR) {
		report_call(thread, OPERATION_CLOSE, error, 0, open_file->record.open_file);
	}
	open_file_end(thread, descriptor);
	return 0;
}

__noinline int end_descriptors(struct thread *thread, __u32 first, __u32 last)
{
	if (!thread)
		return 0;
	if (first != last) {
		descriptor_note_range(thread, first, last);
		end_open_files(thread, first, last);
		return 0;
	}
	open_file_end(thread, first);

	struct descriptor *noted = descriptor_find(thread, first);

	if (noted)
		descriptor_closing(noted, NULL, clock_ns())->file = 0;
	return 0;
}

/* A readlink on a file that is not a link does not count as a failure. */
static __always_inline __u32 error_of(__u32 number, long result)
{
	bool reads_link = number == __NR_readlinkat;

#ifdef __TARGET_ARCH_x86
	reads_link |= number == __NR_readlink;
#endif
	return result >= 0 || (reads_link && result == -ERROR_INVALID) ? 0 : -result;
}

/* Returns one of the first four arguments. An array would use too much of the 512-byte stack. */
__noinline __u64 argument(__u64 address, __u32 index)
{
	struct pt_regs *registers = (void *)address;
	__u64 offsets = (__u64)bpf_core_field_offset(registers->ARGUMENT_3) << 48 |
			(__u64)bpf_core_field_offset(registers->ARGUMENT_2) << 32 |
			(__u64)bpf_core_field_offset(registers->ARGUMENT_1) << 16 |
			bpf_core_field_offset(registers->ARGUMENT_0);
	__u64 value;

	read_kernel(&value, sizeof(value),
		    (char *)registers + (__u16)(offsets >> (index & 3) * 16));
	return value;
}

static __always_inline bool makes_fifo(__u32 number, __u64 mode)
{
#ifdef __TARGET_ARCH_x86
	number = number == __NR_mknod ? __NR_mknodat : number;
#endif
	return number == __NR_mknodat && (mode & MODE_TYPE) == MODE_PIPE;
}

/* Returns false for an empty name, which stands for the file of the descriptor before it. */
__noinline int report_named_call(struct thread *thread, __u32 number, long result)
{
	struct path_scratch *scratch = scratch_of(SCRATCH_CALLS);

	if (!thread || !scratch)
		return true;

	const struct call_form *form = form_of_call(number);
	__u64 registers = thread->registers, name = argument(registers, form->name);
	__u32 error = error_of(number, result);
	bool is_at = form->descriptor != NO_ARGUMENT;
	int descriptor = is_at ? argument(registers, form->descriptor) : AT_CURRENT_DIRECTORY;

	if (descriptor != AT_CURRENT_DIRECTORY && !first_letter(name))
		return false;
	if (error >= FIRST_INTERNAL_ERROR)
		return true;
	begin_call_report(scratch, thread, form->operation, error);
	add_place(scratch, start_of_name(thread, descriptor), name);
	if (form->operation == OPERATION_OTHER) {
		scratch->record.makes_fifo =
			makes_fifo(number, argument(registers, form->name + 1));
	} else if (form->operation == OPERATION_RENAME && !error) {
		scratch->record.is_exchange =
			number == __NR_renameat2 &&
			BPF_CORE_READ((struct pt_regs *)registers, ARGUMENT_4) & RENAME_SWAPS;
		add_place(scratch, is_at ? start_of_name(thread, argument(registers, 2)) : 0,
			  argument(registers, is_at ? 3 : 1));
	}
	path_send(scratch);
	return true;
}

/* `descriptor` is the call's first argument. */
static __always_inline void count_metadata_call(struct thread *thread, __u32 number,
						__u32 descriptor, long result)
{
	const struct call_form *form = form_of_call(number);

	if (form->operation == OPERATION_OPEN && result >= 0) {
		count_open(thread, result);
		return;
	}
	if (form->name != NO_ARGUMENT) {
		if (report_named_call(thread, number, result))
			return;
		descriptor = argument(thread->registers, form->descriptor);
	}

	__u32 error = error_of(number, result);

	if (form->operation == OPERATION_CLOSE)
		count_close(thread, descriptor, error);
	else if (error)
		report_failure(thread, form->operation, error, descriptor);
	else
		count_on_open_file(thread, (__u64)own_file(thread, descriptor), descriptor,
				   form->operation);
}
