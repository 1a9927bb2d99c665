/* File calls that move no data. */
#pragma once

#include "bpf/descriptors.bpf.h"

#define AT_CURRENT_DIRECTORY (-100)
#define RENAME_SWAPS 0x2
#define CLOSE_ONLY_AT_EXEC 0x4
#define ERROR_BAD_DESCRIPTOR 9
#define ERROR_INVALID 22
/* From here on, the kernel restarts the call. */
#define FIRST_INTERNAL_ERROR 512
#define CALL_TABLE_SIZE 512
#define NO_ARGUMENT 7
/* Added to the operation of a rename, and to that of a mknod. */
#define EXCHANGE_SHIFT 8
#define FIFO_SHIFT 9

/* Which arguments hold the descriptor and the name. A rename has a second pair after them. */
struct call_form {
	__u8 operation, descriptor, name;
};

/* clang-format off */
#define ON_DESCRIPTOR(operation) {OPERATION_##operation, 0, NO_ARGUMENT}
#define ON_NAME(operation, name) {OPERATION_##operation, NO_ARGUMENT, name}
#define ON_NAME_AT(operation, descriptor) {OPERATION_##operation, descriptor, (descriptor) + 1}
/* clang-format on */

static const struct call_form call_forms[CALL_TABLE_SIZE] = {
#ifdef __TARGET_ARCH_x86
	[__NR_open] = ON_NAME(OPEN, 0),
	[__NR_creat] = ON_NAME(OPEN, 0),
	[__NR_stat] = ON_NAME(STAT, 0),
	[__NR_lstat] = ON_NAME(STAT, 0),
	[__NR_access] = ON_NAME(STAT, 0),
	[__NR_getdents] = ON_DESCRIPTOR(LIST),
	[__NR_rename] = ON_NAME(RENAME, 0),
	[__NR_unlink] = ON_NAME(UNLINK, 0),
	[__NR_rmdir] = ON_NAME(UNLINK, 0),
	[__NR_mkdir] = ON_NAME(MKDIR, 0),
	[__NR_mknod] = ON_NAME(OTHER, 0),
	[__NR_link] = ON_NAME(OTHER, 1),
	[__NR_symlink] = ON_NAME(OTHER, 1),
	[__NR_readlink] = ON_NAME(OTHER, 0),
	[__NR_chmod] = ON_NAME(OTHER, 0),
	[__NR_chown] = ON_NAME(OTHER, 0),
	[__NR_lchown] = ON_NAME(OTHER, 0),
#endif
	[__NR_openat] = ON_NAME_AT(OPEN, 0),
	[__NR_openat2] = ON_NAME_AT(OPEN, 0),
	[__NR_close] = ON_DESCRIPTOR(CLOSE),
	[__NR_fstat] = ON_DESCRIPTOR(STAT),
	[__NR_newfstatat] = ON_NAME_AT(STAT, 0),
	[__NR_statx] = ON_NAME_AT(STAT, 0),
	[__NR_faccessat] = ON_NAME_AT(STAT, 0),
	[__NR_faccessat2] = ON_NAME_AT(STAT, 0),
	[__NR_getdents64] = ON_DESCRIPTOR(LIST),
	[__NR_lseek] = ON_DESCRIPTOR(SEEK),
	[__NR_renameat] = ON_NAME_AT(RENAME, 0),
	[__NR_renameat2] = ON_NAME_AT(RENAME, 0),
	[__NR_unlinkat] = ON_NAME_AT(UNLINK, 0),
	[__NR_mkdirat] = ON_NAME_AT(MKDIR, 0),
	[__NR_fsync] = ON_DESCRIPTOR(SYNC),
	[__NR_fdatasync] = ON_DESCRIPTOR(SYNC),
	[__NR_sync_file_range] = ON_DESCRIPTOR(SYNC),
	[__NR_syncfs] = ON_DESCRIPTOR(SYNC),
	[__NR_mknodat] = ON_NAME_AT(OTHER, 0),
	[__NR_linkat] = ON_NAME_AT(OTHER, 2),
	[__NR_symlinkat] = ON_NAME_AT(OTHER, 1),
	[__NR_readlinkat] = ON_NAME_AT(OTHER, 0),
	[__NR_fchmodat] = ON_NAME_AT(OTHER, 0),
	[__NR_fchownat] = ON_NAME_AT(OTHER, 0),
	[__NR_utimensat] = ON_NAME_AT(OTHER, 0),
	[__NR_truncate] = ON_NAME(OTHER, 0),
	[__NR_statfs] = ON_NAME(OTHER, 0),
	[__NR_fchmod] = ON_DESCRIPTOR(OTHER),
	[__NR_fchown] = ON_DESCRIPTOR(OTHER),
	[__NR_ftruncate] = ON_DESCRIPTOR(OTHER),
	[__NR_fallocate] = ON_DESCRIPTOR(OTHER),
	[__NR_fadvise64] = ON_DESCRIPTOR(OTHER),
	[__NR_readahead] = ON_DESCRIPTOR(OTHER),
};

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

/* `file` is 0 for a close, after which there is no file to inspect. */
__noinline int count_on_open_file(__u64 file, __u64 slot, __u32 operation)
{
	struct task_struct *task = current_task();
	struct thread *thread = thread_find(task);
	struct inode *inode = BPF_CORE_READ((struct file *)file, f_inode);
	struct open_file *open_file;
	bool is_stored;

	if (!thread)
		return 0;
	if (file && operation != OPERATION_OPEN) {
		if (!is_file_or_directory(inode))
			return 0;
		open_file = open_file_obtain(thread, file, inode, slot, &is_stored);
	} else if (file) {
		is_stored = is_file_or_directory(inode) && !is_kernel_file(inode);
		open_file = is_stored && open_file_begin(file, slot) ? open_file_find(thread, slot)
								     : NULL;
	} else {
		open_file = open_file_find(thread, slot);
		is_stored = open_file && open_file->record.open_file;
	}
	if (!is_stored)
		return 0;
	count(thread, COUNTER_OPERATION + operation, 1);

	__u64 index = operation - DIRECTIONS, now = clock_ns();

	barrier_var(index);
	if (!open_file || index >= OPERATION_COUNT - DIRECTIONS)
		return 0;

	struct usage *usage = &open_file->record.usage;

	usage->metadata[index].calls++;
	usage->metadata[index].ns += take_call_ns(thread);
	if (operation == OPERATION_OPEN)
		descriptor_note_open(thread, slot, open_file, now);
	open_file->has_sought |= operation == OPERATION_SEEK;
	/* These are the bytes that fadvise and readahead fetch. */
	if (operation == OPERATION_OTHER)
		usage->moved[OPERATION_READ].fetched_bytes += take_fetched_bytes(thread, task);
	note_call(open_file,
		  (struct traced_call){now, call_duration_ns(thread, now), -1, 0, operation});
	if (!file)
		open_file_end(open_file);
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

/* Where the name starts from, as a struct path. */
static __always_inline __u64 start_of_name(int descriptor, __u64 name)
{
	struct task_struct *task = (void *)bpf_get_current_task();
	struct fs_struct *view = BPF_CORE_READ(task, fs);
	struct file *directory = descriptor_file(task, descriptor);

	if (first_letter(name) == '/')
		return (__u64)view + bpf_core_field_offset(view->root);
	return directory ? path_of_file(directory) : (__u64)view + bpf_core_field_offset(view->pwd);
}

static __always_inline struct path_record *
begin_call_report(struct path_scratch *scratch, struct thread *thread, __u32 operation, __u32 error)
{
	struct path_record *record = path_begin(scratch, thread);

	count(thread, error ? COUNTER_FAILED_CALLS : COUNTER_OPERATION + operation, 1);
	record->operation = operation;
	record->error = error;
	record->spent_ns = take_call_ns(thread);
	record->duration_ns = call_duration_ns(thread, record->base.time_ns);
	return record;
}

/* `descriptors` has two of 32 bits each. A name of 0 means the descriptor's own file. */
__noinline int report_call(__u32 operation, __u32 error, __u64 descriptors, __u64 name,
			   __u64 new_name)
{
	struct thread *thread = thread_find(current_task());
	struct path_scratch *scratch = scratch_of(SCRATCH_CALLS);

	if (!thread || !scratch || error >= FIRST_INTERNAL_ERROR)
		return 0;

	begin_call_report(scratch, thread, (__u8)operation, error)->is_exchange =
		operation >> EXCHANGE_SHIFT & 1;
	scratch->record.makes_fifo = operation >> FIFO_SHIFT;
	add_place(SCRATCH_CALLS, start_of_name(descriptors, name), name);
	if (new_name)
		add_place(SCRATCH_CALLS, start_of_name(descriptors >> 32, new_name), new_name);
	path_send(scratch);
	return 0;
}

__noinline int report_failure(__u32 operation, __u32 error, __u32 descriptor)
{
	struct file *file = descriptor_file((void *)bpf_get_current_task(), descriptor);
	struct inode *inode = BPF_CORE_READ(file, f_inode);

	if (is_file_or_directory(inode) && !is_kernel_file(inode))
		report_call(operation, error, descriptor, 0, 0);
	return 0;
}

/*
 * Returns whether this is an ordinary close of a file that the thread opened. The caller counts
 * that, since there is no stack space left here. A network file system may report a full disk only
 * at the close.
 */
__noinline int take_close(__u32 descriptor, __u32 error)
{
	struct thread *thread = thread_find(current_task());
	struct path_scratch *scratch = scratch_of(SCRATCH_CALLS);

	if (!thread || !scratch)
		return 0;

	struct open_file *open_file = open_file_find(thread, descriptor);
	struct descriptor *noted = descriptor_find(thread, descriptor);
	bool is_own = open_file && open_file->record.open_file &&
		      (!noted || descriptor_still_has(noted, open_file));
	struct opened_file *opened =
		noted ? descriptor_closing(noted, is_own ? open_file : NULL) : NULL;
	bool was_open = error != ERROR_BAD_DESCRIPTOR;

	if (is_own && error && was_open) {
		begin_call_report(scratch, thread, OPERATION_CLOSE, error)->open_file =
			open_file->record.open_file;
		path_send(scratch);
	} else if (!is_own && was_open && opened && opened_has_path(thread, descriptor, opened)) {
		begin_call_report(scratch, thread, OPERATION_CLOSE, error);
		add_place(SCRATCH_CALLS, as_number(opened->path), 0);
		path_send(scratch);
	}
	if (opened)
		opened->file = 0;
	if (is_own && !error)
		return 1;
	if (open_file)
		open_file_end(open_file);
	return 0;
}

__noinline int end_descriptors(__u32 first, __u32 last)
{
	struct thread *thread = thread_find(current_task());

	if (!thread)
		return 0;
	if (first != last) {
		descriptor_note_range(thread, first, last);
		end_open_files(thread, first, last);
		return 0;
	}

	struct open_file *open_file = open_file_find(thread, first);

	if (open_file)
		open_file_end(open_file);

	struct descriptor *noted = descriptor_find(thread, first);

	if (noted)
		descriptor_closing(noted, NULL)->file = 0;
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
static __always_inline __u64 argument(struct pt_regs *registers, __u8 index)
{
	__u64 offsets = (__u64)bpf_core_field_offset(registers->ARGUMENT_3) << 48 |
			(__u64)bpf_core_field_offset(registers->ARGUMENT_2) << 32 |
			(__u64)bpf_core_field_offset(registers->ARGUMENT_1) << 16 |
			bpf_core_field_offset(registers->ARGUMENT_0);
	__u64 value;

	read_kernel(&value, sizeof(value),
		    (char *)registers + (__u16)(offsets >> (index & 3) * 16));
	return value;
}

static __always_inline __u32 makes_fifo(struct pt_regs *registers, __u32 number)
{
#ifdef __TARGET_ARCH_x86
	if (number == __NR_mknod)
		return (argument(registers, 1) & MODE_TYPE) == MODE_PIPE;
#endif
	return number == __NR_mknodat && (argument(registers, 2) & MODE_TYPE) == MODE_PIPE;
}

/* Handles the system calls in call_forms. */
__noinline int count_metadata_call(__u32 number, long result)
{
	struct task_struct *task = current_task();
	struct pt_regs *registers = user_registers(task);
	struct call_form form = call_forms[number % CALL_TABLE_SIZE];
	bool is_at = form.descriptor != NO_ARGUMENT;
	__u32 descriptor = is_at ? argument(registers, form.descriptor) : AT_CURRENT_DIRECTORY;
	__u32 error = error_of(number, result);
	__u64 name = form.name != NO_ARGUMENT ? argument(registers, form.name) : 0;

	if (form.operation == OPERATION_OPEN && !error)
		descriptor = result;
	else if (first_letter(name) || (int)descriptor == AT_CURRENT_DIRECTORY) {
		bool has_new_name = form.operation == OPERATION_RENAME && !error;
		__u32 swaps = number == __NR_renameat2 &&
			      BPF_CORE_READ(registers, ARGUMENT_4) & RENAME_SWAPS;
		__u64 new_descriptor = is_at ? argument(registers, 2) : (__u64)AT_CURRENT_DIRECTORY;

		return report_call(makes_fifo(registers, number) << FIFO_SHIFT |
					   swaps << EXCHANGE_SHIFT | form.operation,
				   error, new_descriptor << 32 | descriptor, name,
				   has_new_name ? argument(registers, is_at ? 3 : 1) : 0);
	}
	if (form.operation == OPERATION_CLOSE)
		return take_close(descriptor, error)
			       ? count_on_open_file(0, descriptor, OPERATION_CLOSE)
			       : 0;
	if (error)
		return report_failure(form.operation, error, descriptor);

	__u64 file = (__u64)descriptor_file(task, descriptor);

	return file ? count_on_open_file(file, descriptor, form.operation) : 0;
}
