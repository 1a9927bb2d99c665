/*
 * The categories that the probes count and a profile stores. Profiles store them by name, so the
 * numbers may change but the names may not. BPF programs include this file too.
 */
#pragma once

/* What a thread asked the kernel for. */
enum call {
	CALL_NONE, /* it runs its own code */
	CALL_FAULT,
	CALL_FILE,
	CALL_SOCKET,
	CALL_PEER_MEMORY,
	CALL_PIPE,
	CALL_GPU,
	CALL_LOCK,
	CALL_YIELD,
	CALL_CHILD, /* it waits for a child process or joins a thread */
	CALL_SLEEP, /* it waits for a timer, a signal or a terminal */
	CALL_EXIT,  /* the last thread frees the whole process's memory */
	CALL_OTHER,
	CALL_COUNT,
};

/* What a thread did that ended another's wait. */
enum wake {
	WAKE_BY_LOCK,  /* it released a lock or signalled a condition, as a queue's producer does */
	WAKE_BY_WRITE, /* to a pipe or socket, so the other waited for data */
	WAKE_BY_READ,  /* from one, so the other waited for room */
	WAKE_BY_END,   /* it closed one, or exited */
	WAKE_COUNT,
};

/* What alone can end a wait. All but the first two have no timeout. */
enum awaited {
	AWAITS_UNKNOWN,
	AWAITS_TIMER,
	AWAITS_OUTSIDE, /* a terminal, a file, or a pipe whose far end the job does not hold */
	AWAITS_SIGNAL,
	AWAITS_CONNECTION,
	AWAITS_PROCESS, /* any of the job's, through a pipe or a shared lock */
	AWAITS_CHILD,
	AWAITS_THREAD, /* of its own process */
	AWAITS_COUNT,
};

enum transport {
	TRANSPORT_TCP,
	TRANSPORT_UDP,
	TRANSPORT_UNIX,
	TRANSPORT_CROSS_MEMORY,
	TRANSPORT_COUNT,
};

/* Class N holds messages of up to 64 * 8^N bytes; the last holds the rest. */
#define SIZE_CLASS_COUNT 8
#define SIZE_CLASS_LIMIT(class) (64ULL << (3 * (class)))

enum traffic_counter {
	TRAFFIC_SENT_BYTES,
	TRAFFIC_RECEIVED_BYTES,
	TRAFFIC_SIZE_CLASS,
	TRAFFIC_COUNTER_COUNT = TRAFFIC_SIZE_CLASS + SIZE_CLASS_COUNT,
};

/* What a call does to a file. The first two index `moved` in a struct usage. */
enum operation {
	OPERATION_READ,
	OPERATION_WRITE,
	OPERATION_OPEN,
	OPERATION_CLOSE,
	OPERATION_STAT, /* and access */
	OPERATION_LIST,
	OPERATION_SEEK,
	OPERATION_RENAME,
	OPERATION_UNLINK, /* and rmdir */
	OPERATION_MKDIR,
	OPERATION_SYNC,
	OPERATION_OTHER, /* truncate, chmod, link, readlink, fadvise and the like */
	OPERATION_COUNT,
};

#define DIRECTIONS 2

enum counter {
	COUNTER_CPU_NS,
	/* The kernel charges these a clock tick at a time, so only their ratio is meaningful. */
	COUNTER_USER_TICK_NS,
	COUNTER_SYSTEM_TICK_NS,
	COUNTER_VOLUNTARY_SWITCHES,
	COUNTER_INVOLUNTARY_SWITCHES,
	COUNTER_MIGRATIONS,
	COUNTER_SELF_QUEUED_NS,	    /* waiting for a CPU that another of the job's threads had */
	COUNTER_RECORDER_QUEUED_NS, /* or that whorl had */
	COUNTER_YIELDED_NS,	    /* waiting for a CPU that it gave up with sched_yield */
	COUNTER_PROBE_NS, /* spent in the system-call hook (sampled), and in taking samples */
	COUNTER_UNLISTED_WAKER_NS, /* blocked until a thread of the job woke it that has no sum */
	COUNTER_MINOR_FAULTS,
	COUNTER_MAJOR_FAULTS,
	COUNTER_STORAGE_READ_BYTES,
	COUNTER_STORAGE_WRITE_BYTES,
	COUNTER_READ_BYTES,
	COUNTER_WRITE_BYTES,
	/* Calls that succeeded, by operation. */
	COUNTER_OPERATION,
	COUNTER_READ_CALLS = COUNTER_OPERATION + OPERATION_READ,
	COUNTER_WRITE_CALLS = COUNTER_OPERATION + OPERATION_WRITE,
	COUNTER_FAILED_CALLS = COUNTER_OPERATION + OPERATION_COUNT,
	COUNTER_FILE_FAULTS,
	/* Faults whose mapping could not be looked up. */
	COUNTER_UNPLACED_FAULTS,
	/*
	 * Native AIO and io_uring requests that were submitted, and those whose results were seen.
	 */
	COUNTER_ASYNC_SUBMITTED,
	COUNTER_ASYNC_COUNTED,
	/* Sums of the digests of native AIO requests, taken at submission and at completion. */
	COUNTER_SUBMITTED_DIGESTS,
	COUNTER_COUNTED_DIGESTS,
	/*
	 * Calls that may have moved bytes without being counted, such as any call of a 32-bit
	 * program.
	 */
	COUNTER_OPAQUE_CALLS,
	COUNTER_OPAQUE_SOCKET_CALLS,
	COUNTER_OPAQUE_METADATA_CALLS, /* requests of io_uring that moved no bytes, or failed */
	COUNTER_RING_CALLS,	       /* into io_uring */
	/* Bytes through other kinds of socket: raw, packet, netlink, SCTP, vsock and the like. */
	COUNTER_OTHER_RECEIVED_BYTES,
	COUNTER_OTHER_SENT_BYTES,
	COUNTER_TRAFFIC,
	COUNTER_COUNT = COUNTER_TRAFFIC + TRANSPORT_COUNT * TRAFFIC_COUNTER_COUNT,
};

#define TRAFFIC_COUNTER(transport, counter)                                                        \
	(COUNTER_TRAFFIC + (transport)*TRAFFIC_COUNTER_COUNT + (counter))
