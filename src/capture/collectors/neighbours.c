/* How much of the job's CPUs went to anything else, and to this recorder. */
#include <math.h>
#include <sched.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "capture/collectors/collector.h"

#define CPU_SETS 8
/* /proc/stat is slow to read on a large node, and matters only if the job has run-queue wait. */
#define NOTABLE_QUEUEING 0.02

struct neighbours_state {
	cpu_set_t cpus[CPU_SETS];
	double first_busy_s, first_own_s;
	uint64_t runnable_ns; /* at the last reading */
};

/* From an arbitrary origin. The kernel measures idle time, and only samples the busy parts. */
static double cpus_busy_s(const struct neighbours_state *state)
{
	AUTO_FREE char *text = file_text("/proc/stat");
	double now_s = clock_now_s(), busy_s = 0;
	char *rest = text;

	for (char *line; (line = strsep(&rest, "\n")) && !strncmp(line, "cpu", 3);) {
		unsigned long long idle, waiting;
		unsigned cpu;

		/* NOLINTNEXTLINE(cert-err34-c): the kernel wrote these numbers */
		if (line[3] != ' ' &&
		    sscanf(line, "cpu%u %*u %*u %*u %llu %llu", &cpu, &idle, &waiting) == 3 &&
		    CPU_ISSET_S(cpu, sizeof(state->cpus), state->cpus))
			busy_s += now_s - (double)(idle + waiting) / sysconf(_SC_CLK_TCK);
	}
	return text ? busy_s : NAN;
}

static double own_s(void)
{
	return seconds(clock_read_ns(CLOCK_PROCESS_CPUTIME_ID));
}

static void *open_neighbours(const struct collector_context *context, struct error *error)
{
	struct neighbours_state state = {.first_own_s = own_s()};

	(void)context;
	sched_getaffinity(0, sizeof(state.cpus), state.cpus);
	state.first_busy_s = cpus_busy_s(&state);
	if (!isnan(state.first_busy_s))
		return alloc_copy(&state, sizeof(state));
	error_system(error, "cannot read /proc/stat");
	return NULL;
}

static void save_neighbours(void *item, const struct collector_context *context)
{
	struct neighbours_state *state = item;
	const struct job *job = context->job;

	profile_put_reading(job->writer, "neighbours", "", "recorder_s",
			    own_s() - state->first_own_s);
	if (job->runnable_ns - state->runnable_ns <= NOTABLE_QUEUEING * job->running_ns)
		return;
	state->runnable_ns = job->runnable_ns;
	profile_put_reading(
		job->writer, "neighbours", "", "busy_s",
		fmax(cpus_busy_s(state) - state->first_busy_s - seconds(job->running_ns), 0));
}

const struct collector neighbours_collector = {
	.name = "neighbours",
	.gives = "other programs' use of the job's CPUs",
	.is_slow = true,
	.open = open_neighbours,
	.save = save_neighbours,
	.close = free,
};
