/* The few kernel types that the probes read. CO-RE finds the real offsets at load time. */
#pragma once

#include <stdbool.h>

#include "bpf/reads.bpf.h"

#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_STOPPED_OR_TRACED 0xc
#define TASK_DEAD 0x80
#define PF_EXITING 0x4
#define PF_IO_WORKER 0x10

enum cgroup_subsys_id {
	pids_cgrp_id,
	memory_cgrp_id,
};

enum pageflags {
	PG_head,
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

#ifdef __TARGET_ARCH_x86
struct pt_regs {
	unsigned long di, si, dx, r10, r8, ax, orig_ax, ip, sp;
};

struct thread_info {
	__u32 status;
};

struct thread_struct {
	unsigned long fsbase;
};
#else
struct pt_regs {
	__u64 regs[31], sp, pc, orig_x0;
	__s32 syscallno;
};

struct thread_info {
	unsigned long flags;
};

struct thread_struct {
	struct {
		unsigned long tp_value;
	} uw;
};
#endif

typedef struct {
	long counter;
} atomic_long_t;

typedef struct {
	int counter;
} atomic_t;

typedef struct {
	atomic_t refs;
} refcount_t;

struct ns_common {
	unsigned int inum;
};

struct pid_namespace {
	struct ns_common ns;
};

struct mnt_namespace {
	struct ns_common ns;
};

struct nsproxy {
	struct mnt_namespace *mnt_ns;
};

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

struct kernfs_node {
	const char *name;
	struct kernfs_node *parent, *__parent;
	__u64 id;
};

struct cgroup {
	struct kernfs_node *kn;
};

struct cgroup_subsys_state {
	struct cgroup *cgroup;
};

typedef struct {
	__u32 val;
} kuid_t;

typedef struct {
	__u64 val;
} kernel_cap_t;

struct user_namespace {
	struct user_namespace *parent;
	int level;
	kuid_t owner;
};

struct cred {
	kuid_t uid, suid, euid, gid, sgid, egid;
	kernel_cap_t cap_permitted, cap_ambient;
	struct user_namespace *user_ns;
};

/* The kernel has kept the dumpable flag in three places. This is the latest. */
enum task_dumpable {
	DUMPABLE_BY_OWNER = 1,
};

struct task_exec_state {
	enum task_dumpable dumpable;
	struct user_namespace *user_ns;
};

struct mm_struct___word {
	unsigned long flags;
	struct user_namespace *user_ns;
};

struct mm_struct___bitmap {
	struct {
		unsigned long first;
	} flags;
};

struct css_set {
	struct cgroup_subsys_state *subsys[1];
	struct cgroup *dfl_cgrp;
};

struct qstr {
	__u32 hash;
	const unsigned char *name;
};

struct dentry {
	struct qstr d_name;
	struct dentry *d_parent;
	struct inode *d_inode;
};

struct vfsmount {
	struct dentry *mnt_root;
	struct super_block *mnt_sb;
};

struct mount {
	struct mount *mnt_parent;
	struct dentry *mnt_mountpoint;
	struct vfsmount mnt;
	struct mnt_namespace *mnt_ns;
	int mnt_id;
	__u64 mnt_id_unique;
};

struct path {
	struct vfsmount *mnt;
	struct dentry *dentry;
};

/* A lookup in progress. */
struct nameidata {
	struct path path;
};

struct fs_struct {
	struct path root, pwd;
};

struct file_system_type {
	const char *name;
};

struct super_block {
	__u32 s_dev;
	struct file_system_type *s_type;
	const char *s_subtype;
	unsigned long s_magic, s_flags;
};

struct inode {
	unsigned short i_mode;
	__u32 i_rdev, i_generation, i_nlink;
	unsigned long i_ino;
	__s64 i_size;
	__u8 i_blkbits;
	struct super_block *i_sb;
	struct address_space *i_mapping;
};

struct file {
	struct path f_path;
	struct inode *f_inode;
	void *private_data;
	unsigned int f_flags;
	__s64 f_pos;
	struct hlist_head *f_ep;
};

struct pipe_inode_info {
	unsigned int head, tail, ring_size;
	struct page *tmp_page[2];
};

struct pipe_inode_info___one_spare {
	struct page *tmp_page;
};

struct backing_file {
	struct path user_path;
};

struct kiocb {
	__s64 ki_pos;
};

struct io_cqe {
	__s32 res;
	int fd;
};

struct io_kiocb {
	struct file *file;
	__u8 opcode;
	__u64 flags;
	struct io_cqe cqe;
};

struct fdtable {
	unsigned int max_fds;
	struct file **fd;
};

struct files_struct {
	struct fdtable *fdt;
};

struct rb_node {
	struct rb_node *rb_right, *rb_left;
};

struct rb_root {
	struct rb_node *rb_node;
};

struct rb_root_cached {
	struct rb_root rb_root;
};

struct address_space {
	struct inode *host;
	struct rb_root_cached i_mmap;
	unsigned long nrpages;
};

struct page {
	struct address_space *mapping;
	__u8 compound_order;
};

struct folio {
	unsigned long _flags_1;
	__u8 _folio_order;
};

struct page_counter {
	unsigned long max, watermark;
	struct page_counter *parent;
};

struct mem_cgroup {
	struct page_counter memory;
};

struct eventpoll {
	struct rb_root_cached rbr;
};

struct epoll_filefd {
	struct file *file;
};

struct epitem {
	struct epoll_filefd ffd;
};

struct in6_addr {
	union {
		__u8 u6_addr8[16];
	} in6_u;
};

struct proto {
	unsigned int obj_size;
};

struct sock_common {
	struct proto *skc_prot;
	unsigned short skc_family;
	__u32 skc_daddr, skc_rcv_saddr;
	__u16 skc_dport, skc_num;
	struct in6_addr skc_v6_daddr, skc_v6_rcv_saddr;
};

struct sock {
	struct sock_common __sk_common;
	__u16 sk_protocol, sk_type;
	__u8 sk_kern_sock : 1;
	struct pid *sk_peer_pid;
	struct socket *sk_socket;
	struct mem_cgroup *sk_memcg;
	refcount_t sk_wmem_alloc;
	int sk_wmem_queued, sk_forward_alloc;
	struct {
		atomic_t rmem_alloc;
	} sk_backlog;
};

struct socket {
	struct sock *sk;
};

struct sockaddr_un {
	char sun_path[108];
};

struct unix_address {
	struct sockaddr_un name[0];
};

struct unix_sock {
	struct unix_address *addr;
	struct sock *peer;
};

struct percpu_counter {
	__s64 count;
};

struct maple_tree {
	void *ma_root;
};

struct maple_range_64 {
	unsigned long pivot[1];
	void *slot[1];
};

struct maple_arange_64 {
	void *slot[1];
};

struct mm_struct {
	struct maple_tree mm_mt;
	unsigned long hiwater_rss, total_vm;
	unsigned long start_stack, arg_start, env_start, env_end;
	struct percpu_counter rss_stat[4];
	struct file *exe_file;
	atomic_long_t hugetlb_usage, pgtables_bytes;
	int map_count;
};

struct mm_rss_stat {
	atomic_long_t count[4];
};

/* Before Linux 6.2. */
struct mm_struct___atomic {
	struct mm_rss_stat rss_stat;
};

struct vm_area_struct {
	unsigned long vm_start, vm_end, vm_flags;
	struct file *vm_file;
	struct mm_struct *vm_mm;
};

struct rq {
	__u64 clock, prev_steal_time_rq;
};

struct cfs_rq {
	struct rq *rq;
};

struct sched_entity {
	__u64 sum_exec_runtime, nr_migrations;
	struct cfs_rq *cfs_rq;
};

struct task_io_accounting {
	__u64 read_bytes, write_bytes;
};

struct signal_struct {
	unsigned long maxrss;
	struct mm_struct *oom_mm;
};

struct task_struct {
	struct bpf_local_storage *bpf_storage;
	struct thread_info thread_info;
	unsigned int __state, flags;
	void *stack;
	int on_cpu, wake_cpu, nr_cpus_allowed, pid, tgid;
	unsigned int in_iowait : 1, in_execve : 1;
	struct sched_entity se;
	struct mm_struct *mm;
	struct task_struct *real_parent, *group_leader;
	struct pid *thread_pid;
	int *clear_child_tid;
	__u64 utime, stime, start_time;
	__u32 self_exec_id; /* its low half, where it has 64 bits */
	unsigned long nvcsw, nivcsw, min_flt, maj_flt;
	char comm[16];
	struct nameidata *nameidata;
	struct fs_struct *fs;
	struct files_struct *files;
	struct nsproxy *nsproxy;
	struct signal_struct *signal;
	struct task_io_accounting ioac;
	struct css_set *cgroups;
	struct cred *real_cred;
	struct task_exec_state *exec_state;
	int exit_state, exit_code;
	struct robust_list_head *robust_list;
	struct thread_struct thread;
};

/* Before Linux 5.14. */
struct task_struct___long_state {
	long state;
};

/* RHEL 8 keeps the size of task_struct fixed, and puts newer fields into a separate structure. */
struct task_struct_rh {
	__u32 self_exec_id;
};

struct task_struct___rhel8 {
	struct task_struct_rh *task_struct_rh;
};

struct seq_file {
	void *private;
};

struct proc_maps_locking_ctx {
	struct mm_struct *mm;
};

/* Newer kernels keep the first within the second. */
struct proc_maps_private {
	struct mm_struct *mm;
	struct proc_maps_locking_ctx lock_ctx;
};

struct bpf_iter_meta {
	struct seq_file *seq;
};

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
};

#pragma clang attribute pop
