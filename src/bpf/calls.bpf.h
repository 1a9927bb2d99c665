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

static __always_inline struct pt_regs *user_registers(struct task_struct *task)
{
	if (use_task_registers)
		return (struct pt_regs *)bpf_task_pt_regs(task);
	return (void *)((char *)BPF_CORE_READ(task, stack) + kernel_stack_bytes -
			bpf_core_type_size(struct pt_regs));
}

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

__noinline int call_by_number(int number)
{
	switch (number) {
#ifdef __TARGET_ARCH_x86
	case __NR_open:
	case __NR_creat:
	case __NR_stat:
	case __NR_lstat:
	case __NR_access:
	case __NR_rename:
	case __NR_mkdir:
	case __NR_mknod:
	case __NR_rmdir:
	case __NR_link:
	case __NR_unlink:
	case __NR_symlink:
	case __NR_readlink:
	case __NR_chmod:
	case __NR_chown:
	case __NR_lchown:
	case __NR_getdents:
#endif
	case __NR_openat:
	case __NR_openat2:
	case __NR_newfstatat:
	case __NR_statx:
	case __NR_statfs:
	case __NR_faccessat:
	case __NR_faccessat2:
	case __NR_renameat:
	case __NR_renameat2:
	case __NR_mkdirat:
	case __NR_mknodat:
	case __NR_linkat:
	case __NR_unlinkat:
	case __NR_symlinkat:
	case __NR_readlinkat:
	case __NR_fchmodat:
	case __NR_fchownat:
	case __NR_utimensat:
	case __NR_truncate:
	case __NR_close:
	case __NR_sync:
	case __NR_msync:
	case __NR_io_submit:
	case __NR_io_getevents:
	case __NR_io_pgetevents:
	case __NR_io_uring_enter:
		return CALL_FILE;
	case __NR_connect:
	case __NR_accept:
	case __NR_accept4:
	case __NR_sendto:
	case __NR_recvfrom:
	case __NR_sendmsg:
	case __NR_recvmsg:
	case __NR_sendmmsg:
	case __NR_recvmmsg:
		return CALL_SOCKET;
	case __NR_process_vm_readv:
	case __NR_process_vm_writev:
		return CALL_PEER_MEMORY;
	case __NR_semop:
	case __NR_semtimedop:
	case __NR_flock:
		return CALL_LOCK;
	case __NR_sched_yield:
		return CALL_YIELD;
#ifdef __TARGET_ARCH_x86
	case __NR_vfork:
#endif
	case __NR_clone:
	case __NR_clone3:
	case __NR_wait4:
	case __NR_waitid:
		return CALL_CHILD;
#ifdef __TARGET_ARCH_x86
	case __NR_pause:
#endif
	case __NR_nanosleep:
	case __NR_clock_nanosleep:
	case __NR_rt_sigsuspend:
	case __NR_rt_sigtimedwait:
		return CALL_SLEEP;
	}
	return CALL_OTHER;
}

__noinline int call_in_registers(__u64 task_address, __u64 registers_address)
{
	struct task_struct *task = (void *)task_address;
	struct pt_regs *registers = (void *)registers_address;
	__u32 flags = BPF_CORE_READ(task, flags);
	int number = BPF_CORE_READ(registers, CALL_NUMBER);
	__u64 first = BPF_CORE_READ(registers, ARGUMENT_0);
	__u64 second = BPF_CORE_READ(registers, ARGUMENT_1);

	if (flags & (PF_EXITING | PF_IO_WORKER))
		return flags & PF_EXITING ? CALL_EXIT : CALL_OTHER;
	if (number < 0)
		return CALL_FAULT;
	if (IS_32_BIT(task))
		return CALL_OTHER;
	switch (number) {
	case __NR_read:
	case __NR_write:
	case __NR_pread64:
	case __NR_pwrite64:
	case __NR_readv:
	case __NR_writev:
	case __NR_preadv:
	case __NR_pwritev:
	case __NR_preadv2:
	case __NR_pwritev2:
	case __NR_lseek:
	case __NR_fstat:
	case __NR_fsync:
	case __NR_fdatasync:
	case __NR_syncfs:
	case __NR_sync_file_range:
	case __NR_ftruncate:
	case __NR_fallocate:
	case __NR_fadvise64:
	case __NR_readahead:
	case __NR_fchmod:
	case __NR_fchown:
	case __NR_getdents64:
	case __NR_fcntl:
	case __NR_ioctl:
	case __NR_copy_file_range:
		return call_on_descriptor(task_address, first);
	case __NR_sendfile:
	case __NR_tee:
		return call_between(task_address, first, second);
	case __NR_splice:
		return call_between(task_address, first, BPF_CORE_READ(registers, ARGUMENT_2));
	case __NR_futex:
		return call_in_futex(task, first, second);
#ifdef __TARGET_ARCH_x86
	case __NR_poll:
#endif
	case __NR_ppoll:
		return call_in_poll(task_address, first, second);
#ifdef __TARGET_ARCH_x86
	case __NR_select:
#endif
	case __NR_pselect6:
		return call_in_select(task_address, first);
#ifdef __TARGET_ARCH_x86
	case __NR_epoll_wait:
#endif
	case __NR_epoll_pwait:
	case __NR_epoll_pwait2:
		return call_in_epoll(task, first);
	}
	return call_by_number(number);
}

static __always_inline int call_of(struct task_struct *task)
{
	int call = call_in_registers(as_number(task), as_number(user_registers(task)));

	return call == CALL_UNDECIDED ? CALL_SLEEP : call;
}

static __always_inline bool is_yielding(struct task_struct *task)
{
	struct pt_regs *registers = user_registers(task);

	return (int)BPF_CORE_READ(registers, CALL_NUMBER) == __NR_sched_yield;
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

static __always_inline __u32 blocking_call_of(struct task_struct *task, __u32 state)
{
	__u32 call = call_in_registers(as_number(task), as_number(user_registers(task)));

	if (BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait))
		return CALL_FILE;
	if (call == CALL_FILE && !(state & TASK_UNINTERRUPTIBLE) &&
	    is_opening_fifo(as_number(task)))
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
