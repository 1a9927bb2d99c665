/*
 * Ties a stack to the file that its system call is about. A descriptor's entry among the open
 * files names it at once. Otherwise the path record that the call sends as it returns does, and the
 * two carry the same call number. The hook on returning calls does no work for this.
 */
#pragma once

#include <linux/errno.h>

#include "bpf/metadata.bpf.h"

/* Once a call has its result, the hook may have run already, and the next path be another call's.
 */
static __always_inline bool is_in_progress(struct pt_regs *registers)
{
#ifdef __TARGET_ARCH_x86
	return (long)BPF_CORE_READ(registers, ax) == -ENOSYS;
#else
	return BPF_CORE_READ(registers, regs[0]) == BPF_CORE_READ(registers, orig_x0);
#endif
}

/* Call it before time is added to a file call. The first time in a call ends the last one's number.
 */
static __always_inline void forget_earlier_call(struct thread *thread)
{
	if (!call_has_taken_time(thread))
		thread->sampled_call = 0;
}

static __always_inline bool is_large_request(struct pt_regs *registers, __u32 number)
{
	return (number == __NR_read || number == __NR_write || number == __NR_pread64 ||
		number == __NR_pwrite64) &&
	       BPF_CORE_READ(registers, ARGUMENT_2) > SMALL_REQUEST_BYTES;
}

/* The number of the thread's open file on that descriptor, or 0. A close has taken its file away.
 */
__noinline __u32 open_file_number(struct thread *thread, __u32 descriptor, __u32 operation)
{
	if (!thread)
		return 0;

	const struct open_file *open_file = open_file_find(thread, descriptor);
	struct file *file = own_file(thread, descriptor);

	if (!open_file)
		return 0;
	return (file ? open_file_has(open_file, (__u64)file, BPF_CORE_READ(file, f_inode))
		     : operation == OPERATION_CLOSE)
		       ? open_file->record.open_file
		       : 0;
}

/* Describes the current thread's call. `is_returning` means that the hook is about to count it. */
__noinline int describe_file_call(struct thread *thread, struct sampled_call *call,
				  bool is_returning)
{
	if (!is_counting_files || !thread || !call || !thread->counts_calls)
		return 0;

	struct pt_regs *registers = (void *)thread->registers;
	__u32 number = BPF_CORE_READ(registers, CALL_NUMBER);
	const struct call_form *form = form_of_call(number);

	if (!(form->traits & FORM_ON_FILE))
		return 0;
	call->operation = form->operation;
	call->is_large = is_large_request(registers, number);
	if (form->descriptor != NO_ARGUMENT && form->operation != OPERATION_OPEN &&
	    (form->name == NO_ARGUMENT || !first_letter(argument(thread->registers, form->name))))
		call->open_file = open_file_number(
			thread, argument(thread->registers, form->descriptor), form->operation);
	if (call->open_file || !(is_returning || is_in_progress(registers)))
		return 0;
	call->number = thread->sampled_call = thread->sampled_call ?: thread->stack.number;
	return 0;
}

/* Older kernels let no global function write into a ring buffer's memory. */
static __always_inline void add_file_call(struct thread *thread, struct stack_record *record)
{
	struct sampled_call call = {};

	describe_file_call(thread, &call, record->base.type == RECORD_WAIT_SAMPLE);
	record->file_call = call;
}
