/* Tiny BPF programs on the kernel's hooks. Each stays attached while its descriptor is open. */
#pragma once

#include <bpf/bpf.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common.h"

#define LICENCE "Dual MIT/GPL"

/* On each CPU that this process may use. The descriptors survive exec. */
static inline void hook_software_event(int program, int event, uint64_t period)
{
	struct perf_event_attr settings = {
		.size = sizeof(settings),
		.type = PERF_TYPE_SOFTWARE,
		.config = event,
		.sample_period = period,
		.sample_type = event == PERF_COUNT_SW_CPU_CLOCK ? 0 : PERF_SAMPLE_ADDR,
		.exclude_idle = 1,
	};
	cpu_set_t cpus;

	CHECK(sched_getaffinity(0, sizeof(cpus), &cpus));
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		if (!CPU_ISSET(cpu, &cpus))
			continue;

		int source = CHECK(syscall(SYS_perf_event_open, &settings, -1, cpu, -1, 0));

		CHECK(ioctl(source, PERF_EVENT_IOC_SET_BPF, program));
	}
}
