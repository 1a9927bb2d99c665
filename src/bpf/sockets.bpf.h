/* Bytes and messages through sockets and other processes' memory. */
#pragma once

#include "bpf/calls.bpf.h"
#include "bpf/containers.bpf.h"
#include "bpf/links.bpf.h"

#define SOCKET_RAW 3
#define PROTOCOL_TCP 6
#define PROTOCOL_UDP 17
#define PROTOCOL_MPTCP 262
/* MSG_PEEK and MSG_ERRQUEUE take no data off the socket. */
#define NOT_CONSUMED (0x2 | 0x2000)

enum direction {
	INWARD = OPERATION_READ,
	OUTWARD = OPERATION_WRITE,
};

static __always_inline __u32 transport_of(struct sock *socket)
{
	__u16 family = BPF_CORE_READ(socket, __sk_common.skc_family);

	if (family == FAMILY_UNIX)
		return TRANSPORT_UNIX;
	if ((family != FAMILY_INET && family != FAMILY_INET6) ||
	    BPF_CORE_READ_BITFIELD_PROBED(socket, sk_type) == SOCKET_RAW)
		return TRANSPORT_COUNT;

	__u16 protocol = BPF_CORE_READ_BITFIELD_PROBED(socket, sk_protocol);

	if (protocol == PROTOCOL_TCP || protocol == PROTOCOL_MPTCP)
		return TRANSPORT_TCP;
	return protocol == PROTOCOL_UDP ? TRANSPORT_UDP : TRANSPORT_COUNT;
}

static __always_inline __u32 size_class_of(__u64 bytes)
{
	__u32 class = 0;

	/* Without branches, which would multiply the paths that the verifier follows. */
#pragma unroll
	for (__u32 i = 0; i < SIZE_CLASS_COUNT - 1; i++)
		class += (SIZE_CLASS_LIMIT(i) - bytes) >> 63;
	return class;
}

/* A socket message's size is recorded by its sender. Cross-memory attach has only one side. */
__noinline int count_message(struct thread *thread, __u32 transport, __u64 peer,
			     enum direction direction, __u64 bytes)
{
	if (!thread)
		return 0;
	if (transport >= TRANSPORT_COUNT) {
		count(thread, COUNTER_OTHER_RECEIVED_BYTES + direction, bytes);
		return 0;
	}
	count_on_link(thread, transport, peer, direction == OUTWARD, bytes);
	count(thread,
	      TRAFFIC_COUNTER(transport,
			      direction == OUTWARD ? TRAFFIC_SENT_BYTES : TRAFFIC_RECEIVED_BYTES),
	      bytes);
	if (direction == OUTWARD || transport == TRANSPORT_CROSS_MEMORY)
		count(thread, TRAFFIC_COUNTER(transport, TRAFFIC_SIZE_CLASS + size_class_of(bytes)),
		      1);
	return 0;
}

static __always_inline struct sock *socket_of(struct file *file)
{
	struct socket *endpoint = BPF_CORE_READ(file, private_data);

	return BPF_CORE_READ(endpoint, sk);
}

/* Returns whether it is a Unix socket. */
__noinline int count_on_socket(struct thread *thread, __u64 socket, enum direction direction,
			       __u64 bytes)
{
	__u32 transport = transport_of((void *)socket);

	count_message(thread, transport, socket, direction, bytes);
	return transport == TRANSPORT_UNIX;
}

/* Without the hook on system calls, these two count sockets. */
static __always_inline void count_socket_length(__u64 *context, enum direction direction)
{
	struct sock *socket = (void *)context[0];
	int result = context[1], flags = context[2];
	struct task_struct *task = current_task();
	struct thread *thread = thread_find(task);

	if (!thread || thread->is_hidden || thread->scope & SCOPE_CALLS)
		return;
	/*
	 * A network file system's sockets belong to the kernel, although it uses them in the job's
	 * context.
	 */
	if (result < 0 || BPF_CORE_READ_BITFIELD_PROBED(socket, sk_kern_sock))
		return;
	if (direction == INWARD && flags & NOT_CONSUMED)
		return;

	if (count_on_socket(thread, as_number(socket), direction, result) && direction == OUTWARD) {
		struct pt_regs *registers = user_registers(task);

		notice_container_start(BPF_CORE_READ(registers, ARGUMENT_1), result,
				       as_number(socket));
	}
}

SEC("tp_btf/sock_send_length")
int on_socket_send(__u64 *context)
{
	count_socket_length(context, OUTWARD);
	return 0;
}

SEC("tp_btf/sock_recv_length")
int on_socket_receive(__u64 *context)
{
	count_socket_length(context, INWARD);
	return 0;
}
