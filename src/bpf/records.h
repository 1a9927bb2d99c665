/*
 * The records that the probes send to user space. They hold no pointers, so the daemon can forward
 * them.
 */
#pragma once

#include <linux/types.h>

#include "base/categories.h"

#define CONTAINER_ID_BYTES 64
#define CONTAINER_TAG_BYTES 16
#define NAME_BYTES 64
#define CODE_BYTES 512
/* On x86-64, a function that calls no other may keep its variables below the stack pointer. */
#define RED_ZONE_BYTES 128
#define STACK_BYTES 4096
#define ARGUMENT_BYTES 4096
/* Of a longer environment, both ends are kept: launchers add their variables there. */
#define ENVIRONMENT_BYTES 32768

/*
 * A thread's blocked time is kept separately for this many call stacks, and beyond that by kind of
 * call.
 */
#define WAIT_STACKS 8
#define WAIT_BUCKETS (WAIT_STACKS + CALL_COUNT)

#if defined(__TARGET_ARCH_x86) || defined(__x86_64__)
#define SAVED_REGISTERS 21 /* the words of struct pt_regs */
#define SAVED_IP 16
#define SAVED_SP 19
#define SAVED_FRAME_POINTER 4
#else
#define SAVED_REGISTERS 34 /* the words of struct user_pt_regs */
#define SAVED_IP 32
#define SAVED_SP 31
#define SAVED_FRAME_POINTER 29
#define SAVED_LINK 30
#endif

enum record_type {
	RECORD_START,	    /* a new thread or process, which has used nothing yet */
	RECORD_ADOPT,	    /* one that may have been running before */
	RECORD_EXEC,	    /* struct exec_record */
	RECORD_PROGRESS,    /* only the totals */
	RECORD_WAKERS,	    /* the same, before a slot of the wakers is reused */
	RECORD_SAMPLE,	    /* struct stack_record */
	RECORD_WAIT,	    /* struct stack_record */
	RECORD_WAIT_SAMPLE, /* struct stack_record */
	RECORD_CONTAINER,   /* struct container_record */
	RECORD_EXIT,
	/* These are of file_records.h, page_records.h and stack_records.h. */
	RECORD_PATH,
	RECORD_USAGE,
	RECORD_PAGES,
	RECORD_STACK_PART,
};

#define RECORD_HAS_STACK(type) ((type) >= RECORD_SAMPLE && (type) <= RECORD_WAIT_SAMPLE)

#define WAKER_SLOTS 4

/* The waits of a thread that one other thread ended in one way. */
struct waker_totals {
	__u64 thread; /* its key, or 0 in an unused slot */
	__u64 blocked_ns;
	__u32 count;
	__u16 wake;
	__u16 turn; /* counts the uses of all slots */
};

/* Totals since the thread began, so that a lost record loses no count. */
struct thread_totals {
	__u64 running_ns, runnable_ns;
	__u64 blocked_ns[WAIT_BUCKETS];
	__u64 counters[COUNTER_COUNT];
	struct waker_totals wakers[WAKER_SLOTS];
};

/* Of the whole process, in pages. */
struct resident_memory {
	__u64 anonymous; /* with those in swap */
	__u64 shared, file;
	__u64 peak; /* of those three together */
	__u64 huge; /* of hugetlbfs */
	__u64 page_table_bytes;
	__u64 mappings; /* their number */
};

#define OOM_OF_NODE (~0ULL)

/* Keys are never reused. A process gets a new key with each program that it runs. */
struct task_identity {
	__u64 thread, process, parent;
	__u32 pid, tid; /* as the recorder's /proc shows them; 0 where it does not */
	__u32 recording;
	__u32 is_born_inside; /* so all of its totals belong to the recording */
};

/* The system call in which a thread is blocked. */
struct call_registers {
	__u32 is_known;
	__s32 number;
	__u64 arguments[5];
	__u64 stack_pointer;
	__u64 fifo; /* the key of the named pipe that it opens, reads or writes, or 0 */
};

/* A named pipe's key covers its name, and then its directory's unless that is a mount's root. */
struct fifo_name {
	__u64 words[12]; /* the text, filled up with zeroes */
};

static inline __u64 fifo_key_add(__u64 key, const struct fifo_name *name)
{
	for (unsigned i = 0; i < sizeof(name->words) / sizeof(*name->words); i++) {
		key = (key ^ name->words[i]) * 0x9e3779b97f4a7c15ULL;
		key ^= key >> 32;
	}
	return key;
}

/* Every record begins with this. */
struct record {
	__u32 type, size;
	__u64 time_ns;
	struct task_identity who;
	__u32 allowed_cpus;
	__u32 cpu;	   /* where it last ran */
	__u32 outer;	   /* the recording within which this one was begun, or 0 */
	__u16 wait_status; /* at an exit */
	__u16 is_hidden;   /* it has gained privilege, so only its time and size are reported */
	char name[16];
	__u64 oom_limit; /* at an exit that the OOM killer caused: in pages, or OOM_OF_NODE */
	__u64 blocked_since_ns; /* or 0 */
	__u32 wait_bucket;	/* of that wait */
	__u32 is_queued;
	/* In a walk's record of a blocked thread. /proc lacks these two, and Yama hides the call.
	 */
	__u64 frame_pointer, link;
	struct call_registers blocked_in;
	struct resident_memory memory;
	struct thread_totals totals;
};

struct exec_record {
	struct record base;
	__u32 mount_namespace;
	__u32 argument_bytes, environment_bytes;
	/* The start of the container's id, in its first program. */
	char container_tag[CONTAINER_TAG_BYTES];
	char program[NAME_BYTES];
	char words[]; /* the arguments, then the environment */
};

/* The file call that a stack was in. It has an open file or a number, or is all zeroes. */
struct sampled_call {
	__u32 open_file; /* as in a path record */
	__u32 number;	 /* that the call's path record will have */
	__u16 operation;
	__u16 is_large; /* it asks for more than SMALL_REQUEST_BYTES */
};

struct stack_record {
	struct record base;
	__u32 call;
	__u8 wait_slot;	     /* the bucket of a wait */
	__u8 is_repeat;	     /* the bucket's last stack had the same instruction and depth */
	__u8 follows_unseen; /* and waits without a stack have come since */
	__u8 is_urgent;	     /* the process may end, or move on, before the next collection */
	__u32 stack_bytes;
	__u32 stack_number; /* which its parts have too */
	struct sampled_call file_call;
	__u32 unused;
	__u64 stack_top; /* where the stack ends, or 0 */
	/* The time that a sample stands for. Of a wait sample, it is the bucket's latest time. */
	__u64 period_ns;
	__u64 code_address;	 /* 0 when the code could not be read */
	char object[NAME_BYTES]; /* the file mapped at the instruction, in a young process */
	__u64 registers[SAVED_REGISTERS];
	__u8 code[CODE_BYTES];
	__u8 red_zone[RED_ZONE_BYTES]; /* valid with the code */
	__u8 stack[STACK_BYTES];
};

/* The job asked a Docker engine to start a container. */
struct container_record {
	struct record base;
	char id[CONTAINER_ID_BYTES];
	char socket_path[108];
};

/*
 * One end of a connection: an IPv6 address and port, a Unix socket's kernel address, or a namespace
 * and PID.
 */
struct link_end {
	__u64 address[2], port;
};

/* The second word of ::ffff:A.B.C.D, on a little-endian processor. */
#define MAPPED_IPV4(address) ((__u64)(address) << 32 | 0xffff0000)

struct link_key {
	__u64 process;
	__u32 recording, transport;
	__u64 owner;
	struct link_end own, other;
};

struct link_totals {
	__u64 first_sent_ns, first_received_ns; /* 0 before then */
	__u64 sent_bytes, received_bytes;
};

struct recording_losses {
	__u64 threads; /* could not be followed */
	__u64 events;  /* starts, execs and exits */
	__u64 samples;
	__u64 file_records, traced_calls;
};

enum scope {
	SCOPE_CALLS = 1,
	SCOPE_TRACE = 2,
};

/* Who owns a recording, and what it records. */
struct recording_settings {
	__u64 period_ns;    /* between samples, where that is longer than the timer's */
	__u32 owner;	    /* a user id; root sees everything */
	__u32 group;	    /* of a process that asked through its environment */
	__u32 id_namespace; /* the PID namespace in which ids are reported */
	__u16 scope;
	__u16 is_opted_in; /* the kernel began it */
};

/* The tables that all recordings share. Their entries are counted per user. */
enum shared_table {
	TABLE_OPEN_FILES,
	TABLE_LINKS,
	TABLE_INODES,
	SHARED_TABLE_COUNT,
};

#define ACCOUNTS 1024
#define ACCOUNT_OF(user) ((user) % ACCOUNTS)

enum claim_kind {
	CLAIM_NEXT_CHILD,
	CLAIM_NEXT_PROGRAM,
	CLAIM_PROCESS,
};

struct process_claim {
	__u32 recording;
	__u32 kind;
};
