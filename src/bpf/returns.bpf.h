/* The sys_exit hook, which counts all system calls, and the sys_enter hook that --trace adds. */
#pragma once

#include <linux/aio_abi.h>
#include <linux/errno.h>

#include "bpf/transfers.bpf.h"
#include "bpf/waits.bpf.h"

/* The calls that take a list of requests, or return a list of results. */
enum batch_kind {
	BATCH_SENT,
	BATCH_RECEIVED,
	BATCH_REQUESTS,
	BATCH_ASYNC,
};

struct call_batch {
	struct thread *thread;
	__u64 list;
	__u32 kind, descriptor;
};

#define MMSGHDR_BYTES 64
#define MMSGHDR_LENGTH_OFFSET 56

__noinline int count_message_result(struct thread *thread, __u64 address, __u32 descriptor,
				    enum direction direction)
{
	__u32 length;

	if (!bpf_probe_read_user(&length, sizeof(length), (char *)address + MMSGHDR_LENGTH_OFFSET))
		count_on_descriptor(thread, descriptor, direction, length, AT_POSITION);
	return 0;
}

#define READ_USER(pointer, member)                                                                 \
	({                                                                                         \
		__typeof__((pointer)->member) value;                                               \
		bpf_probe_read_user(&value, sizeof(value), &(pointer)->member);                    \
		value;                                                                             \
	})

/* A digest has few bits, since the digests of all requests are summed. */
#define DIGEST_SHIFT 44

static __always_inline __u64 digest_of(struct iocb *request)
{
	__u64 what =
		(__u64)READ_USER(request, aio_lio_opcode) << 32 | READ_USER(request, aio_fildes);

	return hash_mix(hash_mix(what) + READ_USER(request, aio_offset)) >> DIGEST_SHIFT;
}

/* A program may reuse a request's memory before its result comes. The digests then differ. */
__noinline int count_async_request(struct thread *thread, __u64 address)
{
	struct iocb *request;

	bpf_probe_read_user(&request, sizeof(void *), (void *)address);
	if (thread)
		count(thread, COUNTER_SUBMITTED_DIGESTS, digest_of(request));
	return 0;
}

/* The request is read back from the job's memory, unless that has been put to other use. */
__noinline int count_async_result(struct thread *thread, __u64 address)
{
	struct io_event *event = (void *)address;
	struct iocb *request = (void *)READ_USER(event, obj);
	__s64 result = READ_USER(event, res);
	__u32 opcode = READ_USER(request, aio_lio_opcode), descriptor;

	if (!thread || bpf_probe_read_user(&descriptor, sizeof(descriptor), &request->aio_fildes) ||
	    READ_USER(request, aio_data) != READ_USER(event, data) ||
	    (opcode <= IOCB_CMD_PWRITE && result > (__s64)READ_USER(request, aio_nbytes)))
		return 0;
	count(thread, COUNTER_ASYNC_COUNTED, 1);
	count(thread, COUNTER_COUNTED_DIGESTS, digest_of(request));

	bool writes = opcode == IOCB_CMD_PWRITE || opcode == IOCB_CMD_PWRITEV;
	__u64 file = (__u64)own_file(thread, descriptor);

	if (writes || opcode == IOCB_CMD_PREAD || opcode == IOCB_CMD_PREADV) {
		/* Without the descriptor, the bytes cannot be attributed to a file. */
		count(thread, COUNTER_OPAQUE_CALLS, !file && result > 0);
		if (result >= 0)
			count_on_descriptor(thread, descriptor, writes | TRANSFER_ASYNC, result,
					    READ_USER(request, aio_offset));
		else
			report_failure(thread, writes, -result, descriptor);
	} else if ((opcode == IOCB_CMD_FSYNC || opcode == IOCB_CMD_FDSYNC) && file && result >= 0) {
		count_on_open_file(thread, file, descriptor, OPERATION_SYNC);
	}
	return 0;
}

static long count_batch_item(__u32 index, void *context)
{
	const struct call_batch *batch = context;

	if (batch->kind == BATCH_ASYNC)
		count_async_result(batch->thread, batch->list + index * sizeof(struct io_event));
	else if (batch->kind == BATCH_REQUESTS)
		count_async_request(batch->thread, batch->list + index * sizeof(void *));
	else
		count_message_result(batch->thread, batch->list + index * MMSGHDR_BYTES,
				     batch->descriptor,
				     batch->kind == BATCH_SENT ? OUTWARD : INWARD);
	return 0;
}

/* These calls keep the position of a file at `address`, if that is not 0. */
static __always_inline __s64 offset_before(__u64 address, long result)
{
	__s64 after;

	return !address || bpf_probe_read_user(&after, sizeof(after), (void *)address)
		       ? AT_POSITION
		       : after - result;
}

/*
 * The CPU time is split between the two files. The source gets the wait, if it was read from
 * storage.
 */
__noinline int count_copy(__u32 source, __s64 source_offset, __u32 sink, __s64 sink_offset,
			  __u64 bytes)
{
	struct task_struct *task = current_task();
	struct thread *thread = thread_find(task);

	if (!thread)
		return 0;

	struct spent *spent = &thread->spent[SPENT_IN_CALL];
	struct spent of_sink = {spent->running_ns / 2, fetched_bytes(task) == thread->fetched_bytes
							       ? spent->waiting_ns
							       : 0};

	spent->running_ns -= of_sink.running_ns;
	spent->waiting_ns -= of_sink.waiting_ns;
	count_on_descriptor(thread, source, INWARD, bytes, source_offset);
	add_spent(spent, of_sink);
	return count_on_descriptor(thread, sink, OUTWARD, bytes, sink_offset);
}

/* Other errors are not the fault of either file: programs try one way to copy, then another. */
static __always_inline int report_failed_copy(struct thread *thread, __u32 source, __u32 sink,
					      __u32 error)
{
	if (error == ENOSPC || error == EDQUOT || error == EFBIG)
		return report_failure(thread, OPERATION_WRITE, error, sink);
	if (error != EIO && error != ESTALE)
		return 0;
	return call_on_descriptor(thread->task, source) == CALL_FILE
		       ? report_failure(thread, OPERATION_READ, error, source)
		       : report_failure(thread, OPERATION_WRITE, error, sink);
}

static long note_mapped_file(struct task_struct *task __attribute__((unused)),
			     struct vm_area_struct *mapping, __u64 *file)
{
	*file = (__u64)BPF_CORE_READ(mapping, vm_file);
	return 0;
}

#define SYNC_AND_WAIT 0x4

static __always_inline int count_mapping_sync(struct thread *thread, __u64 address)
{
	__u64 file = 0;

	if (use_find_vma)
		bpf_find_vma(current_task(), address, note_mapped_file, &file, 0);
	return file ? count_on_open_file(thread, file, shared_slot(SCRATCH_FAULTS, file),
					 OPERATION_SYNC)
		    : 0;
}

static __always_inline int count_rare_call(struct thread *thread, struct pt_regs *registers,
					   __u32 number, long result)
{
	__u64 first = registers->ARGUMENT_0, second = registers->ARGUMENT_1;
	__u64 third = registers->ARGUMENT_2, fourth = registers->ARGUMENT_3;
	struct call_batch batch = {thread, second, BATCH_RECEIVED, first};

	if (result < 0 && number == __NR_sendfile)
		return report_failed_copy(thread, second, first, -result);
	if (result < 0 && (number == __NR_splice || number == __NR_copy_file_range))
		return report_failed_copy(thread, first, third, -result);
	if (result < 0)
		return 0;
	switch (number) {
	case __NR_io_uring_setup:
	case __NR_io_uring_enter:
		count(thread, COUNTER_RING_CALLS, 1);
		return 0;
	case __NR_sendfile:
		return count_copy(second, offset_before(third, result), first, AT_POSITION, result);
	case __NR_splice:
	case __NR_copy_file_range:
		return count_copy(first, offset_before(second, result), third,
				  offset_before(fourth, result), result);
	case __NR_process_vm_readv:
	case __NR_process_vm_writev:
		count_message(thread, TRANSPORT_CROSS_MEMORY, first,
			      number == __NR_process_vm_writev, result);
		return 0;
#ifdef __TARGET_ARCH_x86
	case __NR_dup2:
#endif
	case __NR_dup3:
		return (__u32)first != result ? end_descriptors(thread, result, result) : 0;
	case __NR_close_range:
		return third & CLOSE_ONLY_AT_EXEC ? 0 : end_descriptors(thread, first, second);
	case __NR_msync:
		return third & SYNC_AND_WAIT ? count_mapping_sync(thread, first) : 0;
	case __NR_recvmmsg:
		if (fourth & NOT_CONSUMED)
			return 0;
		break;
	case __NR_sendmmsg:
		batch.kind = BATCH_SENT;
		break;
	case __NR_io_submit:
		count(thread, COUNTER_ASYNC_SUBMITTED, result);
		batch = (struct call_batch){thread, third, BATCH_REQUESTS, 0};
		break;
	default:
		batch = (struct call_batch){thread, fourth, BATCH_ASYNC, 0};
	}
	repeat(result, count_batch_item, &batch);
	return 0;
}

/* The time of a call that submits requests belongs to the results that are still to come. */
static __always_inline void keep_time_for_results(struct thread *thread, __u32 number)
{
	if ((number == __NR_io_submit || number == __NR_io_uring_enter ||
	     number == __NR_io_uring_setup) &&
	    thread->totals.counters[COUNTER_ASYNC_SUBMITTED] >
		    thread->totals.counters[COUNTER_ASYNC_COUNTED])
		add_spent(&thread->spent[SPENT_ON_REQUESTS], thread->spent[SPENT_IN_CALL]);
}

static __always_inline bool is_peeking(struct pt_regs *registers)
{
	__u64 third = registers->ARGUMENT_2, fourth = registers->ARGUMENT_3;

	/* Otherwise clang chooses between the addresses, which makes a verifier start again. */
	barrier_var(third);
	barrier_var(fourth);
	return ((__u32)registers->CALL_NUMBER == __NR_recvfrom ? fourth : third) & NOT_CONSUMED;
}

static __always_inline void count_transfer_call(struct thread *thread, struct pt_regs *registers,
						const struct call_form *form, long result)
{
	__u32 descriptor = registers->ARGUMENT_0;
	__s64 offset = AT_POSITION;

	if (form->traits & FORM_AT_OFFSET)
		offset = registers->ARGUMENT_3;
	else if (form->traits & FORM_MAY_PEEK && is_peeking(registers))
		return;
	if (result < 0)
		report_failure(thread, form->operation, -result, descriptor);
	else if (count_on_descriptor(thread, descriptor, form->operation, result, offset) &&
		 ((__u32)registers->CALL_NUMBER == __NR_write ||
		  (__u32)registers->CALL_NUMBER == __NR_sendto))
		notice_container_start(registers->ARGUMENT_1, result,
				       (__u64)socket_of(own_file(thread, descriptor)));
}

static __always_inline void count_call(struct thread *thread, struct pt_regs *registers,
				       long result)
{
	if (thread->waited_at)
		sample_wait(thread);

	__u32 number = registers->CALL_NUMBER;
	const struct call_form *form = form_of_call(number);

	if (form->traits & FORM_TRANSFER) {
		count_transfer_call(thread, registers, form, result);
	} else if (form->traits & FORM_METADATA) {
		count_metadata_call(thread, number, registers->ARGUMENT_0, result);
	} else if (form->traits) {
		count_rare_call(thread, registers, number, result);
		keep_time_for_results(thread, number);
	}
	thread->spent[SPENT_IN_CALL] = (struct spent){0};
	take_fetched_bytes(thread, (void *)thread->task);
}

/* Most calls leave no time or fetched bytes to attribute. Returns false if count_call is needed. */
static __always_inline bool count_plain_call(struct thread *thread, struct task_struct *task,
					     struct pt_regs *registers, long result)
{
	const struct spent *spent = &thread->spent[SPENT_IN_CALL];

	if (SELDOM(thread->waited_at | spent->running_ns | spent->waiting_ns |
		   (fetched_bytes(task) ^ thread->fetched_bytes)))
		return false;

	const struct call_form *form = form_of_call(registers->CALL_NUMBER);

	if (SELDOM(!(form->traits & FORM_TRANSFER) || result <= 0))
		return !form->traits;
	return count_plain_transfer(
		thread, task, registers->ARGUMENT_0, form->operation & 1, result,
		form->traits & FORM_AT_OFFSET ? registers->ARGUMENT_3 : AT_POSITION);
}

SEC("tp_btf/sys_exit")
int on_call_return(__u64 *context)
{
	struct task_struct *task = current_task();
	struct thread *thread = thread_find_among_all(task);

	if (!thread || !thread->counts_calls)
		return 0;
	if (SELDOM(IS_32_BIT(task))) {
		count(thread, COUNTER_OPAQUE_CALLS, 1);
		return 0;
	}
	thread->in_hook = true;
	if (SELDOM(!count_plain_call(thread, task, (void *)context[0], context[1])))
		count_call(thread, (void *)context[0], context[1]);
	thread->plain.end = 0;
	if (is_tracing)
		thread->call_start_ns = 0;
	thread->in_hook = false;
	return 0;
}

static __always_inline void note_position(struct thread *thread, struct task_struct *task,
					  __u32 descriptor)
{
	struct file *file = descriptor_file(task, descriptor);

	thread->at_start.file = (__u64)file;
	/* To read at address 0 would cost a page fault. */
	if (file) {
		thread->at_start.position = BPF_CORE_READ(file, f_pos);
		thread->at_start.size = BPF_CORE_READ(file, f_inode, i_size);
	}
}

SEC("tp_btf/sys_enter")
int on_call_entry(__u64 *context)
{
	struct pt_regs *registers = (void *)context[0];
	__u8 traits = form_of_call(context[1])->traits;
	struct task_struct *task = current_task();
	struct thread *thread = traits ? thread_find_among_all(task) : NULL;

	if (!thread || !thread_traces(thread))
		return 0;
	if (!(traits & FORM_METADATA) &&
	    (!(traits & FORM_AT_OFFSET) || (__s64)registers->ARGUMENT_3 == AT_POSITION))
		note_position(thread, task, registers->ARGUMENT_0);
	thread->call_start_ns = clock_ns();
	return 0;
}

/*
 * Frees the thread's entries. At its last switch, the scheduler's lock would forbid freeing memory.
 */
SEC("tp_btf/sched_process_exit")
int on_exit_begin(__u64 *context __attribute__((unused)))
{
	struct thread *thread = thread_find(current_task());

	if (thread)
		end_open_files(thread, 0, -1);
	return 0;
}
