/* Runs a command while empty BPF programs are attached: the least that any probe there can cost. */
#include <fcntl.h>
#include <string.h>

#include "hooks.h"

#define CLOCK_PREFIX "cpu-clock="

static int load_empty(enum bpf_prog_type type)
{
	const struct bpf_insn nothing[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K},
					   {.code = BPF_JMP | BPF_EXIT}};

	return CHECK(bpf_prog_load(type, "nothing", LICENCE, nothing,
				   sizeof(nothing) / sizeof(*nothing), NULL));
}

static void hook_tracepoint(const char *name)
{
	int link = bpf_raw_tracepoint_open(name, load_empty(BPF_PROG_TYPE_RAW_TRACEPOINT));

	if (link < 0)
		err(1, "cannot attach to %s", name);
	CHECK(fcntl(link, F_SETFD, 0));
}

static void hook_event(int event, uint64_t period)
{
	hook_software_event(load_empty(BPF_PROG_TYPE_PERF_EVENT), event, period);
}

static void hook(const char *name)
{
	if (strcmp(name, "minor-faults") == 0)
		hook_event(PERF_COUNT_SW_PAGE_FAULTS_MIN, 1);
	else if (strcmp(name, "major-faults") == 0)
		hook_event(PERF_COUNT_SW_PAGE_FAULTS_MAJ, 1);
	else if (strncmp(name, CLOCK_PREFIX, strlen(CLOCK_PREFIX)) == 0)
		hook_event(PERF_COUNT_SW_CPU_CLOCK, 1e9 / parse_count(name + strlen(CLOCK_PREFIX)));
	else
		hook_tracepoint(name);
}

int main(int count, char **arguments)
{
	int first = 1;

	for (; first + 1 < count && strcmp(arguments[first], "-e") == 0; first += 2)
		hook(arguments[first + 1]);
	if (first == count)
		errx(2, "usage: empty-hook [-e HOOK]... COMMAND...\n"
			"HOOK is a tracepoint (by default sys_exit), minor-faults, major-faults or "
			"cpu-clock=HZ.");
	if (first == 1)
		hook_tracepoint("sys_exit");
	execvp(arguments[first], arguments + first);
	err(127, "cannot run %s", arguments[first]);
}
