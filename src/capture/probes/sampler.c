#include "capture/probes/sampler.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <math.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"

#define MIN_PERIOD_NS MILLISECOND_NS
#define MAX_PERIOD_NS (50 * MILLISECOND_NS)
/* What one recorder handles with ease, however many CPUs there are. */
#define MAX_SAMPLES_PER_SECOND 8000
/* A delay to one rank also delays all that wait for it, so the final rate must be low. */
#define LAST_SAMPLES_PER_SECOND 160
/*
 * A change costs a call for each CPU. Between two changes, the timer may be in step with a loop in
 * the job, so that stretch must be a small part of the run.
 */
#define PERIODS_PER_CHANGE 16
#define CALIBRATION_PERIOD_NS (250 * MICROSECOND_NS)
#define CALIBRATION_PERIODS 7
#define JITTER 0.1
#define GOLDEN_RATIO 1.618033988749895
/* Each has room for 1,024 CPUs. */
#define CPU_SETS 8

static int64_t bounded_period(int cpus, int64_t wanted_ns)
{
	int64_t shortest = MAX(MIN_PERIOD_NS, cpus * SECOND_NS / MAX_SAMPLES_PER_SECOND);
	int64_t longest = MAX(MAX_PERIOD_NS, cpus * SECOND_NS / LAST_SAMPLES_PER_SECOND);

	return MAX(MIN(MIN_PERIOD_NS + wanted_ns, longest), shortest);
}

int64_t sampler_period_for(const struct sampler *sampler, int64_t wanted_ns)
{
	return bounded_period(sampler->source_count, wanted_ns);
}

/*
 * The period has jitter, or a job that runs in step with it would be sampled at only a few points.
 */
static int64_t next_period(struct sampler *sampler, int cpus, int64_t wanted_ns)
{
	double turn = fmod(++sampler->changes * GOLDEN_RATIO, 1);

	sampler->changed_ns = clock_now_ns();
	return bounded_period(cpus, wanted_ns) * (1 + JITTER * (2 * turn - 1));
}

/*
 * A large node needs more events than the descriptor limit allows, so they are moved above the
 * limit.
 */
static int move_above_limit(int descriptor)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) || (rlim_t)descriptor < limit.rlim_cur / 4 ||
	    setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max}))
		return descriptor;

	int moved = fcntl(descriptor, F_DUPFD_CLOEXEC, (int)limit.rlim_cur);

	setrlimit(RLIMIT_NOFILE, &limit);
	return moved >= 0 && !close(descriptor) ? moved : descriptor;
}

static bool add_source(struct sampler *sampler, unsigned cpu)
{
	static const int configs[SAMPLED_EVENTS] = {PERF_COUNT_SW_CPU_CLOCK,
						    PERF_COUNT_SW_PAGE_FAULTS_MIN,
						    PERF_COUNT_SW_PAGE_FAULTS_MAJ};
	struct perf_event_attr settings = {
		.size = sizeof(settings),
		.type = PERF_TYPE_SOFTWARE,
		.config = configs[sampler->event],
		.sample_period = MAX(sampler->period / CLOCK_RATE, 1),
		.sample_type = sampler->event == SAMPLED_CLOCK ? 0 : PERF_SAMPLE_ADDR,
		.exclude_idle = 1,
	};

	if (cpu >= sampler->sources.count || sampler->sources.items[cpu] >= 0)
		return true;

	int source = syscall(SYS_perf_event_open, &settings, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);

	if (source < 0 || ioctl(source, PERF_EVENT_IOC_SET_BPF, sampler->program)) {
		close_descriptor(&source);
		return errno == ENODEV; /* offline */
	}
	sampler->sources.items[cpu] = move_above_limit(source);
	sampler->source_count++;
	return true;
}

unsigned sampler_own_cpus(void)
{
	cpu_set_t own[CPU_SETS] = {0};

	sched_getaffinity(0, sizeof(own), own);
	return CPU_COUNT_S(sizeof(own), own);
}

bool sampler_cover(struct sampler *sampler, pid_t pid)
{
	cpu_set_t allowed[CPU_SETS] = {0};

	sched_getaffinity(pid, sizeof(allowed), allowed);
	for (size_t cpu = 0; cpu < sampler->sources.count; cpu++)
		if (CPU_ISSET_S(cpu, sizeof(allowed), allowed) && !add_source(sampler, cpu))
			return false;
	return true;
}

bool sampler_start(struct sampler samplers[SAMPLED_EVENTS], enum sampled_event event, int program,
		   struct error *error)
{
	struct sampler *sampler = &samplers[event];

	*sampler = (struct sampler){.event = event, .program = program};
	sampler->period = event == SAMPLED_CLOCK ? next_period(sampler, sampler_own_cpus(), 0) : 1;
	for (int cpu = 0; cpu < libbpf_num_possible_cpus(); cpu++)
		array_push(&sampler->sources, {-1});
	if (sampler_cover(sampler, 0))
		return true;
	error_system(error, "cannot open a perf event");
	sampler_stop(sampler);
	return false;
}

void sampler_pause(struct sampler *sampler)
{
	array_each (source, &sampler->sources) {
		close_descriptor(source);
		*source = -1;
	}
	sampler->source_count = 0;
	sampler->covers_all = false;
}

void sampler_follow(struct sampler *sampler, unsigned cpu, unsigned allowed_cpus)
{
	if (sampler->covers_all)
		return;
	sampler->covers_all = allowed_cpus > sampler->source_count;
	add_source(sampler, cpu);
	for (cpu = 0; sampler->covers_all && cpu < sampler->sources.count; cpu++)
		add_source(sampler, cpu);
}

void sampler_set_period(struct sampler *sampler, int64_t wanted_ns)
{
	/* A recording that begins beside older ones cannot wait for their slow periods to pass. */
	bool is_urgent = wanted_ns < sampler->wanted_ns / 2 ||
			 sampler->period < sampler_period_for(sampler, 0) / 2;

	int64_t lasted_ns = clock_now_ns() - sampler->changed_ns;

	if (!is_urgent && lasted_ns < PERIODS_PER_CHANGE * sampler->period)
		return;
	sampler->wanted_ns = wanted_ns;
	sampler->period = next_period(sampler, sampler->source_count, wanted_ns);
	/* The next change restarts the timers, which loses half a period on average. */
	sampler->lost_ns =
		sampler->period / MAX(2 * lasted_ns / sampler->period - 1, 2 * PERIODS_PER_CHANGE);
	array_each (source, &sampler->sources)
		if (*source >= 0)
			ioctl(*source, PERF_EVENT_IOC_PERIOD,
			      &(int64_t){sampler->period / CLOCK_RATE});
}

/*
 * The cost is measured, since it is 20 times as high under a hypervisor. It is the longest gap
 * between two readings of the clock in each period.
 */
double sampler_interrupt_ns(const struct sampler *sampler)
{
	size_t cpu = sched_getcpu();
	double gaps[CALIBRATION_PERIODS] = {0};

	if (cpu >= sampler->sources.count ||
	    ioctl(sampler->sources.items[cpu], PERF_EVENT_IOC_PERIOD,
		  &(int64_t){CALIBRATION_PERIOD_NS}))
		return NAN;
	for (int64_t start = clock_read_ns(CLOCK_MONOTONIC) - CALIBRATION_PERIOD_NS / 2,
		     last = CALIBRATION_PERIOD_NS / 2;
	     last < CALIBRATION_PERIODS * CALIBRATION_PERIOD_NS;) {
		int64_t now = clock_read_ns(CLOCK_MONOTONIC) - start;

		gaps[last / CALIBRATION_PERIOD_NS] =
			fmax(gaps[last / CALIBRATION_PERIOD_NS], now - last);
		last = now;
	}
	ioctl(sampler->sources.items[cpu], PERF_EVENT_IOC_PERIOD,
	      &(int64_t){sampler->period / CLOCK_RATE});
	qsort(gaps, CALIBRATION_PERIODS, sizeof(*gaps), compare_doubles);
	return (size_t)sched_getcpu() == cpu ? gaps[CALIBRATION_PERIODS / 2] : NAN;
}

void sampler_stop(struct sampler *sampler)
{
	array_each (source, &sampler->sources)
		close_descriptor(source);
	array_free(&sampler->sources);
}
