/* Counts bytes per connection, which shows which processes communicate. */
#pragma once

#include "bpf/threads.bpf.h"

#define MAX_LINKS 16384
#define FAMILY_UNIX 1
#define FAMILY_INET 2
#define FAMILY_INET6 10

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_LINKS);
	__type(key, struct link_key);
	__type(value, struct link_totals);
} links SEC(".maps");

/* A new connection often reuses the addresses, so the connecting process is part of the key. */
static __always_inline void read_unix_end(struct link_end *end, struct sock *socket)
{
	end->address[0] = (__u64)socket;
	end->port = socket ? BPF_CORE_READ(socket, sk_peer_pid, numbers[0].nr) : 0;
}

static __always_inline void read_socket_ends(struct link_key *key, struct sock *socket)
{
	__u16 family = BPF_CORE_READ(socket, __sk_common.skc_family);

	if (family == FAMILY_UNIX) {
		read_unix_end(&key->own, socket);
		read_unix_end(&key->other, BPF_CORE_READ((struct unix_sock *)socket, peer));
		return;
	}
	key->own.port = BPF_CORE_READ(socket, __sk_common.skc_num);
	key->other.port = __builtin_bswap16(BPF_CORE_READ(socket, __sk_common.skc_dport));
	if (family == FAMILY_INET) {
		key->own.address[1] = MAPPED_IPV4(BPF_CORE_READ(socket, __sk_common.skc_rcv_saddr));
		key->other.address[1] = MAPPED_IPV4(BPF_CORE_READ(socket, __sk_common.skc_daddr));
	} else if (bpf_core_field_exists(socket->__sk_common.skc_v6_daddr)) {
		bpf_core_read(key->own.address, sizeof(key->own.address),
			      &socket->__sk_common.skc_v6_rcv_saddr);
		bpf_core_read(key->other.address, sizeof(key->other.address),
			      &socket->__sk_common.skc_v6_daddr);
	}
}

/* A process names its peer by the PID in its own namespace. */
static __always_inline void read_process_ends(struct link_key *key, __u32 peer)
{
	struct task_struct *task = (void *)bpf_get_current_task();
	struct pid *pid = BPF_CORE_READ(task, group_leader, thread_pid);
	struct upid *innermost = pid_at_level(pid, BPF_CORE_READ(pid, level));

	key->own.address[0] = key->other.address[0] = BPF_CORE_READ(innermost, ns, ns.inum);
	key->own.port = BPF_CORE_READ(innermost, nr);
	key->other.port = peer;
}

/*
 * `peer` is the socket, or a PID. If the table is full, the bytes count only in the thread's
 * totals.
 */
__noinline int count_on_link(struct thread *thread, __u32 transport, __u64 peer, __u32 is_sent,
			     __u64 bytes)
{
	if (!thread || !bytes)
		return 0;

	struct link_key key = {.process = thread->who.process,
			       .recording = thread->who.recording,
			       .owner = thread->owner,
			       .transport = transport};

	if (transport == TRANSPORT_CROSS_MEMORY)
		read_process_ends(&key, peer);
	else
		read_socket_ends(&key, (void *)peer);

	struct link_totals *totals = bpf_map_lookup_elem(&links, &key);

	if (!totals && has_room(thread->owner, TABLE_LINKS)) {
		if (!bpf_map_update_elem(&links, &key, &(struct link_totals){0}, BPF_NOEXIST))
			count_entries(thread->owner, TABLE_LINKS, 1);
		totals = bpf_map_lookup_elem(&links, &key);
	}
	if (!totals)
		return 0;

	__u64 *first_ns = is_sent ? &totals->first_sent_ns : &totals->first_received_ns;

	if (!*first_ns)
		*first_ns = clock_ns();
	atomic_add(is_sent ? &totals->sent_bytes : &totals->received_bytes, bytes);
	return 0;
}
