#include "host/counters.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <math.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/array.h"

const struct counter_event hardware_events[HARDWARE_COUNTERS] = {
	[COUNTER_CYCLES] = {PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES},
	[COUNTER_INSTRUCTIONS] = {PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS},
	[COUNTER_CACHE_REFERENCES] = {PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES},
	[COUNTER_CACHE_MISSES] = {PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES},
	[COUNTER_BRANCH_MISSES] = {PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES},
};

/* Events are not grouped: a group that needs more registers than are free never runs at all. */
struct perf_counter {
	struct counter_event event;
	bool usable;
	ARRAY(int) descriptors; /* one for each added thread */
};

struct counters {
	ARRAY(struct perf_counter) list;
};

static int open_event(struct counter_event event, pid_t thread, bool from_exec)
{
	struct perf_event_attr attributes = {
		.size = sizeof(attributes),
		.type = event.type,
		.config = event.config,
		.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
		.inherit = true,
		.exclude_kernel = true,
		.exclude_hv = true,
		.disabled = from_exec,
		.enable_on_exec = from_exec,
	};

	return syscall(SYS_perf_event_open, &attributes, thread, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

static void explain_refusal(struct error *error)
{
	if (errno == EACCES || errno == EPERM) {
		error_set(error, "hardware counters are not permitted");
		error_remedy(error, "Run it with sudo, or ask an administrator to set "
				    "kernel.perf_event_paranoid to 2.");
	} else if (errno == ENOENT || errno == ENODEV || errno == EOPNOTSUPP || errno == ENOSYS) {
		error_set(error, "no hardware counters on this node");
	} else {
		error_system(error, "cannot open the hardware counters");
	}
}

struct counters *counters_open(const struct counter_event *events, size_t count,
			       struct error *error)
{
	struct counters *counters = alloc_zeroed(1, sizeof(*counters));
	bool any = false;

	for (size_t i = 0; i < count; i++) {
		AUTO_CLOSE int trial = open_event(events[i], 0, true);

		if (trial < 0)
			explain_refusal(error);
		any |= trial >= 0;
		array_push(&counters->list, {.event = events[i], .usable = trial >= 0});
	}
	if (any)
		return counters;
	counters_close(counters);
	return NULL;
}

static void release(struct perf_counter *counter)
{
	array_each (descriptor, &counter->descriptors)
		close(*descriptor);
	array_free(&counter->descriptors);
	counter->usable = false;
}

bool counters_add(struct counters *counters, pid_t thread, bool from_exec, struct error *error)
{
	bool added = true;

	array_each (counter, &counters->list) {
		if (!counter->usable)
			continue;
		int descriptor = open_event(counter->event, thread, from_exec);

		if (descriptor >= 0) {
			array_push(&counter->descriptors, {descriptor});
			continue;
		}
		added = error_system(error, "cannot count the events of thread %d", thread);
		/* A total that misses a running thread would be too low. */
		if (error->number != ESRCH)
			release(counter);
	}
	return added;
}

struct counter_total counter_scale(double count, double enabled_ns, double running_ns)
{
	if (running_ns == 0)
		return (struct counter_total){NAN, NAN, NAN};
	return (struct counter_total){count * (enabled_ns / running_ns), running_ns / enabled_ns,
				      enabled_ns / 1e9};
}

struct counter_total counters_read(const struct counters *counters, size_t event)
{
	struct perf_counter *counter = &counters->list.items[event];
	double count = 0, enabled_ns = 0, running_ns = 0;

	array_each (descriptor, &counter->descriptors) {
		struct {
			uint64_t count, enabled_ns, running_ns;
		} reading;

		if (read(*descriptor, &reading, sizeof(reading)) != sizeof(reading))
			return (struct counter_total){NAN, NAN, NAN};
		count += reading.count;
		enabled_ns += reading.enabled_ns;
		running_ns += reading.running_ns;
	}
	return counter_scale(count, enabled_ns, running_ns);
}

void counters_close(struct counters *counters)
{
	if (!counters)
		return;
	array_each (counter, &counters->list)
		release(counter);
	array_free(&counters->list);
	free(counters);
}
