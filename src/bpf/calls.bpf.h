/* Classifies the system call that a thread is in, from its saved registers. */
#pragma once

#include <asm/unistd.h>
#include <linux/magic.h>

#include "bpf/threads.bpf.h"

#define MODE_TYPE 0170000
#define MODE_SOCKET 0140000
#define MODE_REGULAR 0100000
#define MODE_BLOCK 0060000
#define MODE_DIRECTORY 0040000
#define MODE_CHARACTER 0020000
#define MODE_PIPE 0010000
#define NVIDIA_MAJOR 195
#define DRM_MAJOR 226
#define FUTEX_PRIVATE 128
#define PIDFS_MAGIC 0x50494446

/* The field of saved registers that holds each part of a call. */
#ifdef __TARGET_ARCH_x86
#define CALL_NUMBER orig_ax
#define ARGUMENT_0 di
#define ARGUMENT_1 si
#define ARGUMENT_2 dx
#define ARGUMENT_3 r10
#define ARGUMENT_4 r8
#define USER_IP ip
#define IS_32_BIT(task) (BPF_CORE_READ(task, thread_info.status) & 0x2)
#else
#define CALL_NUMBER syscallno
#define ARGUMENT_0 orig_x0
#define ARGUMENT_1 regs[1]
#define ARGUMENT_2 regs[2]
#define ARGUMENT_3 regs[3]
#define ARGUMENT_4 regs[4]
#define USER_IP pc
#define IS_32_BIT(task) (BPF_CORE_READ(task, thread_info.flags) & (1 << 22))
#endif

/* A futex wait on a thread's exit word is a join, and not lock contention. */
struct exit_word {
	__u64 process, address;
};

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 32768);
	__type(key, struct exit_word);
	__type(value, __u8);
} exit_words SEC(".maps");

static __always_inline struct file *descriptor_file(struct task_struct *task, __u32 descriptor)
{
	struct fdtable *table = BPF_CORE_READ(task, files, fdt);
	struct file *file = NULL;

	if (descriptor < BPF_CORE_READ(table, max_fds))
		read_kernel(&file, sizeof(void *), BPF_CORE_READ(table, fd) + descriptor);
	return file;
}

/* These pseudo-files have the mode of regular files, but store no data. */
static __always_inline bool is_kernel_file(struct inode *inode)
{
	switch (BPF_CORE_READ(inode, i_sb, s_magic)) {
	case PROC_SUPER_MAGIC:
	case SYSFS_MAGIC:
	case CGROUP_SUPER_MAGIC:
	case CGROUP2_SUPER_MAGIC:
	case DEBUGFS_MAGIC:
	case TRACEFS_MAGIC:
	case ANON_INODE_FS_MAGIC:
	case NSFS_MAGIC:
	case PIDFS_MAGIC:
	case BPF_FS_MAGIC:
	case SECURITYFS_MAGIC:
	case SELINUX_MAGIC:
		return true;
	}
	return false;
}

__noinline int call_on_file(__u64 file)
{
	struct inode *inode = BPF_CORE_READ((struct file *)file, f_inode);
	__u32 major;

	switch (BPF_CORE_READ(inode, i_mode) & MODE_TYPE) {
	case MODE_REGULAR:
	case MODE_DIRECTORY:
		return is_kernel_file(inode) ? CALL_OTHER : CALL_FILE;
	case MODE_BLOCK:
		return CALL_FILE;
	case MODE_SOCKET:
		return CALL_SOCKET;
	case MODE_PIPE:
		return CALL_PIPE;
	case MODE_CHARACTER:
		major = BPF_CORE_READ(inode, i_rdev) >> 20;
		return major == NVIDIA_MAJOR || major == DRM_MAJOR ? CALL_GPU : CALL_OTHER;
	}
	return CALL_OTHER;
}

__noinline int call_on_descriptor(__u64 task, __u32 descriptor)
{
	return call_on_file((__u64)descriptor_file((struct task_struct *)task, descriptor));
}

/* A wait on several descriptors is classified by the most informative of the first few. */
#define POLLED_DESCRIPTORS 4
/* None of those first few is informative, and there are more. */
#define CALL_UNDECIDED CALL_COUNT

static __always_inline int more_informative(int call, int other)
{
	if (call == CALL_GPU || other == CALL_GPU)
		return CALL_GPU;
	return other == CALL_SOCKET || (other == CALL_PIPE && call == CALL_SLEEP) ? other : call;
}

static __always_inline int call_in_poll(__u64 task, __u64 list, __u32 count)
{
	int call = CALL_SLEEP;

	if (task != bpf_get_current_task())
		return call;
#pragma nounroll
	for (__u32 i = 0; i < POLLED_DESCRIPTORS && i < count; i++) {
		__u32 descriptor;

		if (!bpf_probe_read_user(&descriptor, sizeof(descriptor), (void *)(list + i * 8)))
			call = more_informative(call, call_on_descriptor(task, descriptor));
	}
	return call == CALL_SLEEP && count > POLLED_DESCRIPTORS ? CALL_UNDECIDED : call;
}

/*
 * The highest descriptor of a select is in one of its sets, since callers choose the bound by it.
 */
static __always_inline int call_in_select(__u64 task, __u32 bound)
{
	return bound ? more_informative(CALL_SLEEP, call_on_descriptor(task, bound - 1))
		     : CALL_SLEEP;
}

static __always_inline int call_on_epoll_item(struct rb_node *node)
{
	/* The tree node is the item's first member. */
	if (!bpf_core_field_exists(((struct epitem *)0)->ffd.file))
		return CALL_SLEEP;
	return call_on_file((__u64)BPF_CORE_READ((struct epitem *)node, ffd.file));
}

static __always_inline bool has_children(struct rb_node *node)
{
	return BPF_CORE_READ(node, rb_left) || BPF_CORE_READ(node, rb_right);
}

static __always_inline int call_in_epoll(struct task_struct *task, __u32 descriptor)
{
	struct file *file = descriptor_file(task, descriptor);
	struct eventpoll *poll = BPF_CORE_READ(file, private_data);
	struct rb_node *root = BPF_CORE_READ(poll, rbr.rb_root.rb_node);
	int call = more_informative(CALL_SLEEP, call_on_epoll_item(root));
	struct rb_node *left = BPF_CORE_READ(root, rb_left), *right = BPF_CORE_READ(root, rb_right);

	call = more_informative(call, call_on_epoll_item(left));
	call = more_informative(call, call_on_epoll_item(right));
	return call == CALL_SLEEP && (has_children(left) || has_children(right)) ? CALL_UNDECIDED
										 : call;
}

static __always_inline int call_in_futex(struct task_struct *task, __u64 address, __u32 operation)
{
	if (operation & FUTEX_PRIVATE)
		return CALL_LOCK;

	struct exit_word word = {.process = process_key(task), .address = address};

	return bpf_map_lookup_elem(&exit_words, &word) ? CALL_CHILD : CALL_LOCK;
}

static __always_inline int call_between(__u64 task, __u32 from, __u32 to)
{
	int source = call_on_descriptor(task, from), sink = call_on_descriptor(task, to);

	if (source == CALL_SOCKET || sink == CALL_SOCKET)
		return CALL_SOCKET;
	return source == CALL_FILE || sink == CALL_FILE ? CALL_FILE : source;
}

/* The calls that their number alone does not classify. */
enum call_rule {
	CALL_BY_DESCRIPTOR = CALL_UNDECIDED + 1,
	CALL_BY_FIRST_TWO,
	CALL_BY_SPLICE,
	CALL_BY_FUTEX,
	CALL_BY_POLL,
	CALL_BY_SELECT,
	CALL_BY_EPOLL,
};

#define CALL_NUMBERS 512

/* An enum call or an enum call_rule. The calls that are left out are CALL_OTHER. */
static const __u8 calls_by_number[CALL_NUMBERS] = {
	[__NR_read] = CALL_BY_DESCRIPTOR,
	[__NR_write] = CALL_BY_DESCRIPTOR,
	[__NR_pread64] = CALL_BY_DESCRIPTOR,
	[__NR_pwrite64] = CALL_BY_DESCRIPTOR,
	[__NR_readv] = CALL_BY_DESCRIPTOR,
	[__NR_writev] = CALL_BY_DESCRIPTOR,
	[__NR_preadv] = CALL_BY_DESCRIPTOR,
	[__NR_pwritev] = CALL_BY_DESCRIPTOR,
	[__NR_preadv2] = CALL_BY_DESCRIPTOR,
	[__NR_pwritev2] = CALL_BY_DESCRIPTOR,
	[__NR_lseek] = CALL_BY_DESCRIPTOR,
	[__NR_fstat] = CALL_BY_DESCRIPTOR,
	[__NR_fsync] = CALL_BY_DESCRIPTOR,
	[__NR_fdatasync] = CALL_BY_DESCRIPTOR,
	[__NR_syncfs] = CALL_BY_DESCRIPTOR,
	[__NR_sync_file_range] = CALL_BY_DESCRIPTOR,
	[__NR_ftruncate] = CALL_BY_DESCRIPTOR,
	[__NR_fallocate] = CALL_BY_DESCRIPTOR,
	[__NR_fadvise64] = CALL_BY_DESCRIPTOR,
	[__NR_readahead] = CALL_BY_DESCRIPTOR,
	[__NR_fchmod] = CALL_BY_DESCRIPTOR,
	[__NR_fchown] = CALL_BY_DESCRIPTOR,
	[__NR_getdents64] = CALL_BY_DESCRIPTOR,
	[__NR_fcntl] = CALL_BY_DESCRIPTOR,
	[__NR_ioctl] = CALL_BY_DESCRIPTOR,
	[__NR_copy_file_range] = CALL_BY_DESCRIPTOR,
	[__NR_sendfile] = CALL_BY_FIRST_TWO,
	[__NR_tee] = CALL_BY_FIRST_TWO,
	[__NR_splice] = CALL_BY_SPLICE,
	[__NR_futex] = CALL_BY_FUTEX,
	[__NR_ppoll] = CALL_BY_POLL,
	[__NR_pselect6] = CALL_BY_SELECT,
	[__NR_epoll_pwait] = CALL_BY_EPOLL,
	[__NR_epoll_pwait2] = CALL_BY_EPOLL,
	[__NR_openat] = CALL_FILE,
	[__NR_openat2] = CALL_FILE,
	[__NR_newfstatat] = CALL_FILE,
	[__NR_statx] = CALL_FILE,
	[__NR_statfs] = CALL_FILE,
	[__NR_faccessat] = CALL_FILE,
	[__NR_faccessat2] = CALL_FILE,
	[__NR_renameat] = CALL_FILE,
	[__NR_renameat2] = CALL_FILE,
	[__NR_mkdirat] = CALL_FILE,
	[__NR_mknodat] = CALL_FILE,
	[__NR_linkat] = CALL_FILE,
	[__NR_unlinkat] = CALL_FILE,
	[__NR_symlinkat] = CALL_FILE,
	[__NR_readlinkat] = CALL_FILE,
	[__NR_fchmodat] = CALL_FILE,
	[__NR_fchownat] = CALL_FILE,
	[__NR_utimensat] = CALL_FILE,
	[__NR_truncate] = CALL_FILE,
	[__NR_close] = CALL_FILE,
	[__NR_sync] = CALL_FILE,
	[__NR_msync] = CALL_FILE,
	[__NR_io_submit] = CALL_FILE,
	[__NR_io_getevents] = CALL_FILE,
	[__NR_io_pgetevents] = CALL_FILE,
	[__NR_io_uring_enter] = CALL_FILE,
	[__NR_connect] = CALL_SOCKET,
	[__NR_accept] = CALL_SOCKET,
	[__NR_accept4] = CALL_SOCKET,
	[__NR_sendto] = CALL_SOCKET,
	[__NR_recvfrom] = CALL_SOCKET,
	[__NR_sendmsg] = CALL_SOCKET,
	[__NR_recvmsg] = CALL_SOCKET,
	[__NR_sendmmsg] = CALL_SOCKET,
	[__NR_recvmmsg] = CALL_SOCKET,
	[__NR_process_vm_readv] = CALL_PEER_MEMORY,
	[__NR_process_vm_writev] = CALL_PEER_MEMORY,
	[__NR_semop] = CALL_LOCK,
	[__NR_semtimedop] = CALL_LOCK,
	[__NR_flock] = CALL_LOCK,
	[__NR_sched_yield] = CALL_YIELD,
	[__NR_clone] = CALL_CHILD,
	[__NR_clone3] = CALL_CHILD,
	[__NR_wait4] = CALL_CHILD,
	[__NR_waitid] = CALL_CHILD,
	[__NR_nanosleep] = CALL_SLEEP,
	[__NR_clock_nanosleep] = CALL_SLEEP,
	[__NR_rt_sigsuspend] = CALL_SLEEP,
	[__NR_rt_sigtimedwait] = CALL_SLEEP,
#ifdef __TARGET_ARCH_x86
	[__NR_poll] = CALL_BY_POLL,
	[__NR_select] = CALL_BY_SELECT,
	[__NR_epoll_wait] = CALL_BY_EPOLL,
	[__NR_open] = CALL_FILE,
	[__NR_creat] = CALL_FILE,
	[__NR_stat] = CALL_FILE,
	[__NR_lstat] = CALL_FILE,
	[__NR_access] = CALL_FILE,
	[__NR_rename] = CALL_FILE,
	[__NR_mkdir] = CALL_FILE,
	[__NR_mknod] = CALL_FILE,
	[__NR_rmdir] = CALL_FILE,
	[__NR_link] = CALL_FILE,
	[__NR_unlink] = CALL_FILE,
	[__NR_symlink] = CALL_FILE,
	[__NR_readlink] = CALL_FILE,
	[__NR_chmod] = CALL_FILE,
	[__NR_chown] = CALL_FILE,
	[__NR_lchown] = CALL_FILE,
	[__NR_getdents] = CALL_FILE,
	[__NR_vfork] = CALL_CHILD,
	[__NR_pause] = CALL_SLEEP,
#endif
};

__noinline int call_in_registers(__u64 task_address, __u64 registers_address)
{
	struct task_struct *task = (void *)task_address;
	struct pt_regs *registers = (void *)registers_address;
	__u32 flags = BPF_CORE_READ(task, flags);
	__s64 number = (int)BPF_CORE_READ(registers, CALL_NUMBER);

	if (flags & (PF_EXITING | PF_IO_WORKER))
		return flags & PF_EXITING ? CALL_EXIT : CALL_OTHER;
	if (number < 0)
		return CALL_FAULT;
	if (IS_32_BIT(task) || number >= CALL_NUMBERS)
		return CALL_OTHER;
	barrier_var(number);

	__u32 call = calls_by_number[(__u64)number % CALL_NUMBERS];
	__u64 first = BPF_CORE_READ(registers, ARGUMENT_0);

	if (call == CALL_BY_DESCRIPTOR)
		return call_on_descriptor(task_address, first);

	__u64 second = BPF_CORE_READ(registers, ARGUMENT_1);

	switch (call) {
	case CALL_BY_FUTEX:
		return call_in_futex(task, first, second);
	case CALL_BY_SPLICE:
		second = BPF_CORE_READ(registers, ARGUMENT_2);
		__attribute__((fallthrough));
	case CALL_BY_FIRST_TWO:
		return call_between(task_address, first, second);
	case CALL_BY_POLL:
		return call_in_poll(task_address, first, second);
	case CALL_BY_SELECT:
		return call_in_select(task_address, first);
	case CALL_BY_EPOLL:
		return call_in_epoll(task, first);
	}
	return call ?: CALL_OTHER;
}

static __always_inline int call_of(const struct thread *thread)
{
	int call = call_in_registers(thread->task, thread->registers);

	return call == CALL_UNDECIDED ? CALL_SLEEP : call;
}

/* It is negative in a page fault or an interrupt. */
static __always_inline int call_number_of(const struct thread *thread)
{
	struct pt_regs *registers = (void *)thread->registers;

	return BPF_CORE_READ(registers, CALL_NUMBER);
}

static __always_inline bool can_read_lookups(void)
{
	return bpf_core_field_exists(((struct task_struct *)0)->nameidata) &&
	       bpf_core_field_exists(((struct nameidata *)0)->path);
}

/* The task keeps its lookup until the open returns, and by then that has reached the pipe. */
__noinline int is_opening_fifo(__u64 task)
{
	if (!can_read_lookups())
		return false;

	struct nameidata *lookup = BPF_CORE_READ((struct task_struct *)task, nameidata);

	return lookup &&
	       (BPF_CORE_READ(lookup, path.dentry, d_inode, i_mode) & MODE_TYPE) == MODE_PIPE;
}

/* Such a wait is for a file, whatever the call. `task` is a typed pointer. */
static __always_inline bool awaits_io(struct task_struct *task)
{
	return BPF_CORE_READ_BITFIELD(task, in_iowait);
}

static __always_inline __u32 blocking_call_of(const struct thread *thread, __u32 state)
{
	struct task_struct *task = (void *)thread->task;
	__u32 call = call_in_registers(thread->task, thread->registers);

	if (call == CALL_FILE && !(state & TASK_UNINTERRUPTIBLE) && is_opening_fifo(thread->task))
		return CALL_PIPE;
	/* What it waits for is not known. A 32-bit program's calls have other numbers. */
	if (call == CALL_UNDECIDED || (call == CALL_OTHER && IS_32_BIT(task)))
		return CALL_NONE;
	/*
	 * The thread is stopped, frozen, or waits for a terminal or an event, so the kernel is
	 * idle.
	 */
	if ((call == CALL_FAULT || call == CALL_OTHER) && !(state & TASK_UNINTERRUPTIBLE))
		return CALL_SLEEP;
	return call < CALL_COUNT ? call : CALL_OTHER;
}
