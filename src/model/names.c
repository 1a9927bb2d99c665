#include "model/names.h"

#include <stddef.h>

#include "base/alloc.h"
#include "base/usage.h"

const char *const language_names[LANGUAGE_COUNT] = {
	[LANGUAGE_NATIVE] = "native",
	[LANGUAGE_PYTHON] = "python",
	[LANGUAGE_JIT] = "jit",
	[LANGUAGE_R] = "r",
};

static const char *const wakes[WAKE_COUNT] = {
	[WAKE_BY_LOCK] = "lock",
	[WAKE_BY_WRITE] = "write",
	[WAKE_BY_READ] = "read",
	[WAKE_BY_END] = "end",
};

static const char *const awaited[AWAITS_COUNT] = {
	[AWAITS_UNKNOWN] = "unknown",	    [AWAITS_TIMER] = "timer",
	[AWAITS_OUTSIDE] = "outside",	    [AWAITS_SIGNAL] = "signal",
	[AWAITS_CONNECTION] = "connection", [AWAITS_PROCESS] = "process",
	[AWAITS_CHILD] = "child",	    [AWAITS_THREAD] = "thread",
};

static const char *const origins[ORIGIN_COUNT] = {
	[ORIGIN_FOUND] = "found",
	[ORIGIN_FORK] = "fork",
	[ORIGIN_EXEC] = "exec",
};

static const char *const states[TIME_STATE_COUNT] = {
	[TIME_RUNNING] = "running",
	[TIME_RUNNABLE] = "runnable",
	[TIME_BLOCKED] = "blocked",
	[TIME_SAMPLED] = "sampled",
};

static const char *const calls[CALL_COUNT] = {
	[CALL_NONE] = "none",
	[CALL_FAULT] = "fault",
	[CALL_FILE] = "file",
	[CALL_SOCKET] = "socket",
	[CALL_PEER_MEMORY] = "peer_memory",
	[CALL_PIPE] = "pipe",
	[CALL_GPU] = "gpu",
	[CALL_LOCK] = "lock",
	[CALL_YIELD] = "yield",
	[CALL_CHILD] = "child",
	[CALL_SLEEP] = "sleep",
	[CALL_EXIT] = "exit",
	[CALL_OTHER] = "other",
};

static const char *const works[WORK_COUNT] = {
	[WORK_UNSEEN] = "unseen",
	[WORK_OTHER] = "other",
	[WORK_SPIN] = "spin",
	[WORK_SCALAR] = "scalar",
	[WORK_VECTOR_64] = "vector_64",
	[WORK_VECTOR_128] = "vector_128",
	[WORK_VECTOR_256] = "vector_256",
	[WORK_VECTOR_512] = "vector_512",
	[WORK_VECTOR_SCALABLE] = "vector_scalable",
};

static const char *const transports[TRANSPORT_COUNT] = {
	[TRANSPORT_TCP] = "tcp",
	[TRANSPORT_UDP] = "udp",
	[TRANSPORT_UNIX] = "unix",
	[TRANSPORT_CROSS_MEMORY] = "cross_memory",
};

static const char *const series[SERIES_COUNT] = {
	[SERIES_MEMORY] = "memory_bytes",     [SERIES_READ] = "read_bytes",
	[SERIES_WRITTEN] = "write_bytes",     [SERIES_SENT] = "sent_bytes",
	[SERIES_RECEIVED] = "received_bytes",
};

/* clang-format off */
#define SIZE_NAMES(name) \
	name "_64B", name "_512B", name "_4KiB", name "_32KiB", name "_256KiB", name "_2MiB", \
	name "_16MiB", name "_larger"
#define TRAFFIC_NAMES(transport, name) \
	[TRAFFIC_COUNTER(transport, 0)] = name "_sent_bytes", name "_received_bytes", \
	SIZE_NAMES(name "_messages")

#define EACH_METADATA(X) \
	X("open"), X("close"), X("stat"), X("list"), X("seek"), X("rename"), X("unlink"), \
	X("mkdir"), X("sync"), X("other")
#define EACH_OPERATION(X) X("read"), X("write"), EACH_METADATA(X)
#define PLAIN_NAME(name) name
#define CALLS_NAME(name) name "_calls"
#define TALLY_NAMES(name) name "_calls", name "_ns"
#define SPAN_NAMES(name) name "_from", name "_to"
#define EFFORT_NAMES(name) name "_calls", name "_bytes", name "_running_ns", name "_waiting_ns"
#define TRANSFER_NAMES(name) \
	EFFORT_NAMES(name), EFFORT_NAMES(name "_small"), EFFORT_NAMES(name "_scattered"), \
	EFFORT_NAMES(name "_unaligned"), SIZE_NAMES(name), name "_irregular_calls", \
	name "_fetched_bytes"

static const char *const operations[] = {EACH_OPERATION(PLAIN_NAME)};

/* The members of struct usage, in order. */
static const char *const figures[] = {
	TRANSFER_NAMES("read"), TRANSFER_NAMES("write"), EACH_METADATA(TALLY_NAMES),
	"direct_calls", "async_calls", "stream_calls", "synced_writes",
	"shared_openings", "rival_openings", "opaque_openings",
	"minor_faults", "major_faults", "writable_faults", "fault_ns",
	SPAN_NAMES("time"), SPAN_NAMES("read_time"), SPAN_NAMES("write_time"),
	SPAN_NAMES("read_range"), SPAN_NAMES("write_range"), SPAN_NAMES("size"),
};
/* clang-format on */

_Static_assert(COUNT_OF(operations) == OPERATION_COUNT, "an operation has no name");
_Static_assert(COUNT_OF(figures) == USAGE_FIGURES, "a figure has no name");

static const char *const counters[COUNTER_COUNT] = {
	[COUNTER_CPU_NS] = "cpu_ns",
	[COUNTER_USER_TICK_NS] = "user_tick_ns",
	[COUNTER_SYSTEM_TICK_NS] = "system_tick_ns",
	[COUNTER_VOLUNTARY_SWITCHES] = "voluntary_switches",
	[COUNTER_INVOLUNTARY_SWITCHES] = "involuntary_switches",
	[COUNTER_MIGRATIONS] = "migrations",
	[COUNTER_SELF_QUEUED_NS] = "self_queued_ns",
	[COUNTER_RECORDER_QUEUED_NS] = "recorder_queued_ns",
	[COUNTER_YIELDED_NS] = "yielded_ns",
	[COUNTER_PROBE_NS] = "probe_ns",
	[COUNTER_UNLISTED_WAKER_NS] = "unlisted_waker_ns",
	[COUNTER_MINOR_FAULTS] = "minor_faults",
	[COUNTER_MAJOR_FAULTS] = "major_faults",
	[COUNTER_STORAGE_READ_BYTES] = "storage_read_bytes",
	[COUNTER_STORAGE_WRITE_BYTES] = "storage_write_bytes",
	[COUNTER_READ_BYTES] = "read_bytes",
	[COUNTER_WRITE_BYTES] = "write_bytes",
	[COUNTER_OPERATION] = EACH_OPERATION(CALLS_NAME),
	[COUNTER_FAILED_CALLS] = "failed_calls",
	[COUNTER_FILE_FAULTS] = "file_faults",
	[COUNTER_UNPLACED_FAULTS] = "unplaced_faults",
	[COUNTER_ASYNC_SUBMITTED] = "async_submitted",
	[COUNTER_ASYNC_COUNTED] = "async_counted",
	[COUNTER_SUBMITTED_DIGESTS] = "submitted_digests",
	[COUNTER_COUNTED_DIGESTS] = "counted_digests",
	[COUNTER_OPAQUE_CALLS] = "opaque_calls",
	[COUNTER_OPAQUE_SOCKET_CALLS] = "opaque_socket_calls",
	[COUNTER_OPAQUE_METADATA_CALLS] = "opaque_metadata_calls",
	[COUNTER_RING_CALLS] = "ring_calls",
	[COUNTER_OTHER_RECEIVED_BYTES] = "other_received_bytes",
	[COUNTER_OTHER_SENT_BYTES] = "other_sent_bytes",
	TRAFFIC_NAMES(TRANSPORT_TCP, "tcp"),
	TRAFFIC_NAMES(TRANSPORT_UDP, "udp"),
	TRAFFIC_NAMES(TRANSPORT_UNIX, "unix"),
	TRAFFIC_NAMES(TRANSPORT_CROSS_MEMORY, "cross_memory"),
};

static const struct {
	const char *kind;
	const char *const *names;
	int count;
} kinds[NAME_KIND_COUNT] = {
	[NAMES_LANGUAGE] = {"language", language_names, LANGUAGE_COUNT},
	[NAMES_WAKE] = {"wake", wakes, WAKE_COUNT},
	[NAMES_AWAITED] = {"awaited", awaited, AWAITS_COUNT},
	[NAMES_ORIGIN] = {"origin", origins, ORIGIN_COUNT},
	[NAMES_STATE] = {"state", states, TIME_STATE_COUNT},
	[NAMES_CALL] = {"call", calls, CALL_COUNT},
	[NAMES_WORK] = {"work", works, WORK_COUNT},
	[NAMES_SERIES] = {"series", series, SERIES_COUNT},
	[NAMES_COUNTER] = {"counter", counters, COUNTER_COUNT},
	[NAMES_OPERATION] = {"operation", operations, OPERATION_COUNT},
	[NAMES_FIGURE] = {"figure", figures, USAGE_FIGURES},
	[NAMES_TRANSPORT] = {"transport", transports, TRANSPORT_COUNT},
};

const char *names_of_kind(enum name_kind kind)
{
	return kinds[kind].kind;
}

const char *names_get(enum name_kind kind, int number)
{
	return number < kinds[kind].count ? kinds[kind].names[number] : NULL;
}

const char *names_transport(int transport)
{
	return transports[transport];
}
