/*
 * Times the requests of the servers that user space names, from the packets alone: a request
 * begins when data reaches a connection, and ends when what the server then wrote has left it.
 * That covers every way to read and write, and needs no hook on system calls.
 */
#include <stdbool.h>

#include "bpf/atomics.bpf.h"
#include "bpf/reads.bpf.h"
#include "bpf/served.h"

#include <bpf/bpf_endian.h>

#define FAMILY_INET 2
#define PROTOCOL_TCP 6
#define TCP_ESTABLISHED 1
#define TCP_SYN_RECEIVED 3
#define TCP_CLOSE 7
#define TCP_CLOSE_WAIT 8
#define MAX_CONNECTIONS 65536
#define MAX_THREADS 32768
#define MAX_PORTS 8192
#define MAX_NESTING 8
/* Less than a full segment on any network, so it ends one of the client's writes. */
#define SHORT_SEGMENT_BYTES 1000
/* A request's header and body that are written separately arrive within this time. */
#define ONE_REQUEST_NS 2000000

enum cgroup_subsys_id {
	cpu_cgrp_id,
};

/* These are kept out of kernel.h, since each type there slows the start of every recording. */
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct ns_common {
	unsigned int inum;
};

struct net {
	struct ns_common ns;
};

struct in6_addr {
	union {
		__u32 u6_addr32[4];
	} in6_u;
};

struct sock_common {
	unsigned short skc_family;
	unsigned char skc_state;
	__u32 skc_rcv_saddr;
	__u16 skc_num;
	struct {
		struct net *net;
	} skc_net;
	struct in6_addr skc_v6_rcv_saddr;
};

struct sock {
	struct sock_common __sk_common;
	__u16 sk_protocol;
};

struct tcp_sock {
	__u32 rcv_nxt, copied_seq, write_seq;
	__u64 bytes_received;
};

struct sk_buff {
	struct sock *sk;
	unsigned int len;
	unsigned char *data;
};

struct kernfs_node {
	__u64 id;
};

struct cgroup {
	struct kernfs_node *kn;
};

struct cgroup_subsys_state {
	struct cgroup *cgroup;
	struct cgroup_subsys_state *parent;
};

struct css_set {
	struct cgroup_subsys_state *subsys[1];
};

struct sched_info {
	unsigned long long run_delay;
};

struct task_struct {
	int pid;
	__u64 start_time;
	struct css_set *cgroups;
	struct sched_info sched_info;
};

#pragma clang attribute pop

struct segment_head {
	__u32 ports, sequence, acknowledged;
	__u8 words; /* in its upper half */
};

enum turn {
	TURN_OPENED,
	TURN_SILENT,
	TURN_ASKED,
	TURN_ANSWERED,
};

struct server_connection {
	__u64 asked_ns, last_ns;
	__u32 slot, generation, written, bucket;
	__u8 turn, short_segments;
	bool is_overlapped;
};

struct thread_wait {
	__u64 start_time, counted_ns;
};

#define TABLE(name, kind, entries, key_type, value_type)                                           \
	struct {                                                                                   \
		__uint(type, kind);                                                                \
		__uint(max_entries, entries);                                                      \
		__type(key, key_type);                                                             \
		__type(value, value_type);                                                         \
	} name SEC(".maps") /* NOLINT(bugprone-macro-parentheses) */

TABLE(ports, BPF_MAP_TYPE_HASH, MAX_PORTS, struct server_port, __u32);
TABLE(cgroups, BPF_MAP_TYPE_HASH, MOST_SERVERS, __u64, __u32);
TABLE(connections, BPF_MAP_TYPE_LRU_HASH, MAX_CONNECTIONS, __u64, struct server_connection);
TABLE(waits, BPF_MAP_TYPE_LRU_HASH, MAX_THREADS, __u32, struct thread_wait);

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, MOST_SERVERS);
	__type(key, __u32);
	__type(value, struct served);
} servers SEC(".maps");

#define TCP_READ(socket, field) BPF_CORE_READ((struct tcp_sock *)(socket), field)

/* An accepted connection has the port of its listener; one that the server opened has not. */
static __always_inline __u32 *slot_of_socket(struct sock *socket)
{
	struct server_port key = {BPF_CORE_READ(socket, __sk_common.skc_net.net, ns.inum),
				  BPF_CORE_READ(socket, __sk_common.skc_num),
				  {0}};
	__u32 *for_any_address = bpf_map_lookup_elem(&ports, &key);

	if (BPF_CORE_READ(socket, __sk_common.skc_family) == FAMILY_INET) {
		key.address[2] = bpf_htonl(0xffff);
		key.address[3] = BPF_CORE_READ(socket, __sk_common.skc_rcv_saddr);
	} else if (bpf_core_field_exists(socket->__sk_common.skc_v6_rcv_saddr)) {
		BPF_CORE_READ_INTO(&key.address, socket, __sk_common.skc_v6_rcv_saddr);
	}
	return bpf_map_lookup_elem(&ports, &key) ?: for_any_address;
}

static __always_inline struct server_connection *adopt(struct sock *socket, enum turn turn)
{
	__u32 *slot = slot_of_socket(socket);
	struct served *served = slot ? bpf_map_lookup_elem(&servers, slot) : NULL;

	if (!slot || !served)
		return NULL;

	struct server_connection fresh = {0};

	fresh.asked_ns = bpf_ktime_get_ns();
	fresh.slot = *slot;
	fresh.generation = served->generation;
	fresh.written = TCP_READ(socket, write_seq);
	fresh.turn = turn;
	bpf_map_update_elem(&connections, &socket, &fresh, BPF_ANY);
	return bpf_map_lookup_elem(&connections, &socket);
}

static __always_inline struct served *server_of(const struct server_connection *connection)
{
	struct served *served =
		connection ? bpf_map_lookup_elem(&servers, &connection->slot) : NULL;

	return served && served->generation == connection->generation ? served : NULL;
}

static __always_inline void add_to_bucket(struct served *served, __u64 bucket, int count)
{
	asm volatile("" : "+r"(bucket));
	if (bucket < RESPONSE_BUCKETS)
		atomic_add(&served->buckets[bucket], count);
}

SEC("tp_btf/inet_sock_set_state")
int on_state(__u64 *context)
{
	struct sock *socket = (void *)context[0];
	int before = context[1], after = context[2];

	if (before == TCP_SYN_RECEIVED && after == TCP_ESTABLISHED &&
	    BPF_CORE_READ_BITFIELD_PROBED(socket, sk_protocol) == PROTOCOL_TCP)
		adopt(socket, TURN_OPENED);
	if (after != TCP_CLOSE)
		return 0;

	struct server_connection *connection = bpf_map_lookup_elem(&connections, &socket);
	struct served *served = server_of(connection);

	if (served && connection->turn == TURN_ASKED)
		atomic_add(&served->abandoned, 1);
	if (connection)
		bpf_map_delete_elem(&connections, &socket);
	return 0;
}

SEC("tp_btf/tcp_probe")
int on_segment(__u64 *context)
{
	struct sock *socket = (void *)context[0];
	struct sk_buff *packet = (void *)context[1];
	struct server_connection *connection = bpf_map_lookup_elem(&connections, &socket);
	struct segment_head head;

	if (!server_of(connection))
		connection = adopt(socket, TURN_SILENT);

	struct served *served = server_of(connection);

	if (!served || read_kernel(&head, sizeof(head), BPF_CORE_READ(packet, data)))
		return 0;

	int bytes = BPF_CORE_READ(packet, len) - head.words / 16 * 4;
	__u64 now_ns = bpf_ktime_get_ns();

	if (bytes <= 0 || (int)(bpf_ntohl(head.sequence) + bytes - TCP_READ(socket, rcv_nxt)) <= 0)
		return 0;
	if (connection->turn != TURN_ASKED) {
		connection->turn = TURN_ASKED;
		connection->asked_ns = now_ns;
		connection->written = TCP_READ(socket, write_seq);
		connection->short_segments = connection->is_overlapped = 0;
		atomic_add(&served->begun, 1);
	} else if (connection->short_segments > 1 ||
		   (connection->short_segments && now_ns - connection->last_ns > ONE_REQUEST_NS)) {
		connection->is_overlapped = true;
	}
	connection->short_segments =
		bytes < SHORT_SEGMENT_BYTES ? connection->short_segments + 1 : 0;
	connection->last_ns = now_ns;
	return 0;
}

/* A reply is counted at its first packet. Each later packet may move it to a slower bucket. */
SEC("tp_btf/net_dev_queue")
int on_transmit(__u64 *context)
{
	struct sock *socket = BPF_CORE_READ((struct sk_buff *)context[0], sk);
	struct server_connection *connection =
		socket ? bpf_map_lookup_elem(&connections, &socket) : NULL;
	struct served *served = server_of(connection);

	if (!served)
		return 0;

	__u32 state = BPF_CORE_READ(socket, __sk_common.skc_state);
	__u32 written = TCP_READ(socket, write_seq);
	__u64 now_ns = bpf_ktime_get_ns();

	/* The end of a stream takes one sequence number, in either direction. */
	if (written - connection->written <= (state != TCP_ESTABLISHED && state != TCP_CLOSE_WAIT))
		return 0;
	connection->written = written;
	/* Data that completes the handshake, as with a deferred accept, passes no other hook. */
	if (connection->turn == TURN_OPENED && TCP_READ(socket, bytes_received)) {
		connection->turn = TURN_ASKED;
		atomic_add(&served->begun, 1);
	}
	if (connection->turn == TURN_ASKED) {
		if (connection->is_overlapped ||
		    TCP_READ(socket, rcv_nxt) - TCP_READ(socket, copied_seq) > 1)
			atomic_add(&served->overlapped, 1);
		atomic_add(&served->answered, 1);
	} else if (connection->turn == TURN_ANSWERED &&
		   now_ns - connection->last_ns <= served->max_pause_ns) {
		add_to_bucket(served, connection->bucket, -1);
	} else {
		connection->turn = TURN_SILENT;
		return 0;
	}
	connection->turn = TURN_ANSWERED;
	connection->last_ns = now_ns;
	connection->bucket = response_bucket(now_ns - connection->asked_ns);
	add_to_bucket(served, connection->bucket, 1);
	return 0;
}

static __always_inline struct served *server_of_task(struct task_struct *task)
{
	struct css_set *set = BPF_CORE_READ(task, cgroups);
	struct cgroup_subsys_state *state = NULL;

	read_kernel(&state, sizeof(void *),
		    (void *)set + bpf_core_field_offset(set->subsys) +
			    sizeof(void *) *
				    bpf_core_enum_value(enum cgroup_subsys_id, cpu_cgrp_id));
	for (int depth = 0; state && depth < MAX_NESTING; depth++) {
		struct cgroup_subsys_state *parent = BPF_CORE_READ(state, parent);

		if (!parent)
			break;

		__u64 id = BPF_CORE_READ(state, cgroup, kn, id);
		__u32 *slot = bpf_map_lookup_elem(&cgroups, &id);

		if (slot)
			return bpf_map_lookup_elem(&servers, slot);
		state = parent;
	}
	return NULL;
}

SEC("tp_btf/sched_switch")
int on_switch(__u64 *context)
{
	struct task_struct *task = (void *)context[1];
	__u32 tid = BPF_CORE_READ(task, pid);
	struct served *served = tid ? server_of_task(task) : NULL;

	if (!served)
		return 0;

	struct thread_wait now = {BPF_CORE_READ(task, start_time),
				  BPF_CORE_READ(task, sched_info.run_delay)};
	struct thread_wait *last = bpf_map_lookup_elem(&waits, &tid);

	if (last && last->start_time == now.start_time) {
		atomic_add(&served->waited_ns, now.counted_ns - last->counted_ns);
		last->counted_ns = now.counted_ns;
	} else {
		bpf_map_update_elem(&waits, &tid, &now, BPF_ANY);
	}
	return 0;
}

char licence[] SEC("license") = "Dual MIT/GPL";
