/*
 * Measures the kernel memory behind a job's descriptors: pipe and socket buffers, and the file
 * structures. A task iterator adds it up, so that no system call pays for it. It runs only after
 * the page-allocation hook has seen the job allocate kernel pages.
 */
#pragma once

#include "bpf/calls.bpf.h"
#include "bpf/links.bpf.h"
#include "bpf/sending.bpf.h"

#define KERNEL_PAGE_BATCH 64
#define DESCRIPTORS_PER_ROUND 256
#define SEEN_WORD_BITS 15
#define SEEN_FLAGS 48

/*
 * These include the overhead of the allocator and a security module. An inode includes its dentry.
 */
#define FILE_BYTES 256
#define INODE_BYTES 1024
#define PIPE_SLOT_BYTES 48
#define EPOLL_ITEM_BYTES 208

const volatile __u64 page_bytes;

/* The kernel pages that all recordings have allocated. Most are soon freed again. */
volatile __u64 kernel_pages;
/* When kernel_pages reaches this, the recorder is woken and this is reset to 0. */
volatile __u64 kernel_pages_alarm;

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u64);
} unposted_kernel_pages SEC(".maps");

__noinline int note_kernel_pages(__u64 pages)
{
	__u64 *unposted = bpf_map_lookup_elem(&unposted_kernel_pages, &(__u32){0});

	if (!unposted || (*unposted += pages) < KERNEL_PAGE_BATCH)
		return 0;
	atomic_add(&kernel_pages, *unposted);
	*unposted = 0;
	if (!kernel_pages_alarm || kernel_pages < kernel_pages_alarm)
		return 0;
	kernel_pages_alarm = 0;

	void *nothing = bpf_ringbuf_reserve(&ring, sizeof(__u64), 0);

	if (nothing)
		bpf_ringbuf_discard(nothing, BPF_RB_FORCE_WAKEUP);
	return 0;
}

/* Only one reader walks the tasks at a time. It gives each walk a new number. */
volatile __u16 buffer_walk;
__u64 table_bytes; /* the total for the descriptor table that is being walked */

/* A bitmap of addresses, with the walk's number in each word. Of 100,000 addresses, 3% collide. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1 << SEEN_WORD_BITS);
	__type(key, __u32);
	__type(value, __u64);
} seen_objects SEC(".maps");

/* Threads, forks and copies of a descriptor all lead to the same objects. */
__noinline int is_first_visit(__u64 address)
{
	__u64 hash = (address ^ address >> 17) * 0x9e3779b97f4a7c15ULL, walk = buffer_walk;
	__u64 *word = bpf_map_lookup_elem(&seen_objects, &(__u32){hash >> (64 - SEEN_WORD_BITS)});
	__u64 bit = 1ULL << ((hash >> 32 & 0xffff) % SEEN_FLAGS);

	if (!word || !address)
		return 0;
	if (*word >> SEEN_FLAGS != walk)
		*word = walk << SEEN_FLAGS;
	if (*word & bit)
		return 0;
	*word |= bit;
	return 1;
}

/* Each slot in use has a page, and a pipe keeps an emptied one or two for its next write. */
static __always_inline __u64 pipe_bytes(struct pipe_inode_info *pipe)
{
	if (!bpf_core_field_exists(pipe->ring_size))
		return 0;

	__u32 slots = BPF_CORE_READ(pipe, ring_size);
	__u32 used = BPF_CORE_READ_BITFIELD_PROBED(pipe, head) -
		     BPF_CORE_READ_BITFIELD_PROBED(pipe, tail);
	__u64 pages = used <= slots ? used : 0;

	if (bpf_core_field_exists(pipe->tmp_page))
		pages += !!BPF_CORE_READ(pipe, tmp_page[0]) + !!BPF_CORE_READ(pipe, tmp_page[1]);
	else if (bpf_core_field_exists(struct pipe_inode_info___one_spare, tmp_page))
		pages += !!BPF_CORE_READ((struct pipe_inode_info___one_spare *)pipe, tmp_page);
	return pages * page_bytes + (__u64)slots * PIPE_SLOT_BYTES;
}

static __always_inline __u64 not_negative(int bytes)
{
	return bytes > 0 ? bytes : 0;
}

/* Data that a Unix socket has sent is charged to it until it is read, even after a close. */
static __always_inline __u64 unix_socket_bytes(struct sock *socket)
{
	struct sock *peer = BPF_CORE_READ((struct unix_sock *)socket, peer);
	__u64 bytes = not_negative(BPF_CORE_READ(socket, sk_wmem_alloc.refs.counter));

	if (peer && !BPF_CORE_READ(peer, sk_socket) && is_first_visit((__u64)peer))
		bytes += not_negative(BPF_CORE_READ(peer, sk_wmem_alloc.refs.counter));
	return bytes;
}

/* cgroup v1 does not count network buffers against the limit, and assigns no cgroup to a socket. */
static __always_inline __u64 network_socket_bytes(struct sock *socket)
{
	if (!bpf_core_field_exists(socket->sk_memcg) || !BPF_CORE_READ(socket, sk_memcg))
		return 0;
	return not_negative(BPF_CORE_READ(socket, sk_wmem_queued)) +
	       not_negative(BPF_CORE_READ(socket, sk_backlog.rmem_alloc.counter)) +
	       not_negative(BPF_CORE_READ(socket, sk_forward_alloc));
}

static __always_inline __u64 socket_bytes(struct sock *socket)
{
	bool is_unix = BPF_CORE_READ(socket, __sk_common.skc_family) == FAMILY_UNIX;

	return BPF_CORE_READ(socket, __sk_common.skc_prot, obj_size) +
	       (is_unix ? unix_socket_bytes(socket) : network_socket_bytes(socket));
}

__noinline int count_descriptor(__u64 task, __u32 descriptor)
{
	struct file *file = descriptor_file((void *)task, descriptor);

	if (!file || !is_first_visit((__u64)file))
		return 0;

	struct inode *inode = BPF_CORE_READ(file, f_inode);
	__u32 type = BPF_CORE_READ(inode, i_mode) & MODE_TYPE;

	table_bytes += FILE_BYTES;
	if (bpf_core_field_exists(file->f_ep) && BPF_CORE_READ(file, f_ep))
		table_bytes += EPOLL_ITEM_BYTES;
	if (!is_first_visit((__u64)inode))
		return 0;
	table_bytes += INODE_BYTES;

	/* With O_PATH there is nothing behind the file. */
	void *behind = BPF_CORE_READ(file, private_data);

	if (behind && type == MODE_PIPE)
		table_bytes += pipe_bytes(behind);
	else if (behind && type == MODE_SOCKET)
		table_bytes += socket_bytes(BPF_CORE_READ((struct socket *)behind, sk));
	return 0;
}

struct descriptor_round {
	__u64 task, first;
};

static long count_one_of_round(__u32 index, void *context)
{
	const struct descriptor_round *round = context;

	count_descriptor(round->task, round->first + index);
	return 0;
}

/* There are two nested loops, because a loop without bpf_loop ends after 1,024 steps. */
__noinline int count_descriptor_round(__u64 task, __u32 first, __u32 count)
{
	struct descriptor_round round = {task, first};

	repeat(count < DESCRIPTORS_PER_ROUND ? count : DESCRIPTORS_PER_ROUND, count_one_of_round,
	       &round);
	return 0;
}

struct descriptor_table {
	__u64 task, size;
};

static long count_next_round(__u32 index, void *context)
{
	const struct descriptor_table *table = context;
	__u32 first = index * DESCRIPTORS_PER_ROUND;

	count_descriptor_round(table->task, first, table->size - first);
	return 0;
}

/* Reports each table of descriptors once. */
SEC("iter/task")
int on_buffer_walk(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;

	if (!task)
		return 0;

	const struct thread *thread = thread_find_among_all(task);

	if (!thread || thread->before_exec || thread->is_hidden ||
	    !is_first_visit((__u64)BPF_CORE_READ(task, files)))
		return 0;

	struct descriptor_table table = {as_number(task), BPF_CORE_READ(task, files, fdt, max_fds)};

	table_bytes = table.size * sizeof(void *);
	repeat((table.size + DESCRIPTORS_PER_ROUND - 1) / DESCRIPTORS_PER_ROUND, count_next_round,
	       &table);
	bpf_seq_write(context->meta->seq,
		      &(struct buffer_count){thread->who.recording, table_bytes},
		      sizeof(struct buffer_count));
	return 0;
}
