/*
 * io_uring. A request is counted at its completion. Submissions are counted too, to detect missed
 * ones.
 */
#pragma once

#include "bpf/transfers.bpf.h"

#define REQUEST_FIXED_FILE 0x1
/* The numbers are those of linux/io_uring.h, which the build host's copy may be too old for. */
#define OPCODES_READ (1ULL << 1 | 1ULL << 4 | 1ULL << 22 | 1ULL << 60)
#define OPCODES_WRITE (1ULL << 2 | 1ULL << 5 | 1ULL << 23 | 1ULL << 61)
#define OPCODES_SYNC (1ULL << 3 | 1ULL << 8)
#define OPCODES_SOCKET (1ULL << 9 | 1ULL << 10 | 1ULL << 26 | 1ULL << 27 | 7ULL << 47 | 1ULL << 58)
/* Opens, statx, rename, unlink, mkdir and links. Their names are gone when the result comes. */
#define OPCODES_BY_NAME (1ULL << 18 | 1ULL << 21 | 1ULL << 28 | 31ULL << 35)
/* fallocate, close, fadvise and ftruncate. */
#define OPCODES_ON_FILE (1ULL << 17 | 1ULL << 19 | 1ULL << 24 | 1ULL << 55)
#define OPCODE_SPLICE 30
#define LAST_KNOWN_OPCODE 64

static __always_inline bool is_among(__u8 opcode, __u64 set)
{
	return opcode < 64 && set >> opcode & 1;
}

/*
 * A read of a pipe or an eventfd may never complete. A registered file's kind is known only later.
 */
static __always_inline bool is_awaited(struct io_kiocb *request, struct file *file)
{
	return !file || BPF_CORE_READ_BITFIELD_PROBED(request, flags) & REQUEST_FIXED_FILE ||
	       (BPF_CORE_READ(file, f_inode, i_mode) & MODE_TYPE) == MODE_REGULAR;
}

/* Raw tracepoints are looked up only when attached, and this one has had two names. */
SEC("raw_tp/io_uring_submit_req")
int on_ring_request(struct bpf_raw_tracepoint_args *context)
{
	struct task_struct *task = current_task();
	struct thread *thread = thread_find(task);
	struct io_kiocb *request = (void *)context->args[0];

	if (!thread || !thread->counts_calls)
		return 0;

	__u8 opcode = BPF_CORE_READ(request, opcode);
	bool may_be_file =
		is_awaited(request, descriptor_file(task, BPF_CORE_READ(request, cqe.fd)));

	if (is_among(opcode, OPCODES_READ | OPCODES_WRITE))
		count(thread, COUNTER_ASYNC_SUBMITTED, may_be_file);
	else if (is_among(opcode, OPCODES_BY_NAME))
		count(thread, COUNTER_OPAQUE_METADATA_CALLS, 1);
	else if (is_among(opcode, OPCODES_ON_FILE))
		count(thread, COUNTER_OPAQUE_METADATA_CALLS, may_be_file);
	else if (is_among(opcode, OPCODES_SOCKET))
		count(thread, COUNTER_OPAQUE_SOCKET_CALLS, 1);
	else if (opcode == OPCODE_SPLICE || opcode > LAST_KNOWN_OPCODE)
		count(thread, COUNTER_OPAQUE_CALLS, 1);
	return 0;
}

/* The result of a read or write is posted by a thread of the process that asked. */
SEC("raw_tp/io_uring_complete")
int on_ring_result(struct bpf_raw_tracepoint_args *context)
{
	struct thread *thread = thread_find(current_task());
	struct io_kiocb *request = (void *)context->args[1];

	if (!thread || !thread->counts_calls || !request)
		return 0;

	__u8 opcode = BPF_CORE_READ(request, opcode);
	struct file *file = BPF_CORE_READ(request, file);
	__s32 result = BPF_CORE_READ(request, cqe.res);
	__u64 slot = shared_slot(SCRATCH_RINGS, (__u64)file);

	if (is_among(opcode, OPCODES_SYNC) && file && result >= 0)
		count_on_open_file(thread, (__u64)file, slot, OPERATION_SYNC);
	if (is_among(opcode, OPCODES_READ | OPCODES_WRITE | OPCODES_SYNC) && result < 0)
		count(thread, COUNTER_OPAQUE_METADATA_CALLS,
		      is_file_or_directory(BPF_CORE_READ(file, f_inode)));
	if (!is_among(opcode, OPCODES_READ | OPCODES_WRITE))
		return 0;
	count(thread, COUNTER_ASYNC_COUNTED, is_awaited(request, file));
	/* The request begins with a kiocb, whose position has moved past the bytes. */
	if (result >= 0)
		count_transfer(thread, (__u64)file, slot,
			       is_among(opcode, OPCODES_WRITE) | TRANSFER_ASYNC, result,
			       BPF_CORE_READ((struct kiocb *)request, ki_pos) - result);
	return 0;
}
