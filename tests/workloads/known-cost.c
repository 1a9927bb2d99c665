/*
 * An observer that takes a known share of a job's time, in the ways that whorl does: 40% before and
 * after the job, 30% in a process that wakes beside it, and 30% in a probe on each CPU's timer.
 */
#include <poll.h>
#include <sys/wait.h>

#include "hooks.h"

#define AROUND_SHARE 0.4
#define BESIDE_SHARE 0.3
#define PROBE_SHARE 0.3
#define BEFORE_S_PER_SHARE 1.0
/* Long, so that the interrupts themselves, whose cost is not known, add little. */
#define PERIOD_MS 250

#define MAY_GOTO 0xe5 /* Linux 6.9. The verifier would take too long over a counted loop. */

static void hook_timers(double share)
{
	cpu_set_t cpus;

	CHECK(sched_getaffinity(0, sizeof(cpus), &cpus));

	int spin_ns = share * PERIOD_MS * 1e6 / CPU_COUNT(&cpus);
	const struct bpf_insn spin[] = {
		{.code = BPF_JMP | BPF_CALL, .imm = BPF_FUNC_ktime_get_ns},
		{.code = BPF_ALU64 | BPF_MOV | BPF_X, .dst_reg = BPF_REG_6, .src_reg = BPF_REG_0},
		{.code = MAY_GOTO, .off = 3},
		{.code = BPF_JMP | BPF_CALL, .imm = BPF_FUNC_ktime_get_ns},
		{.code = BPF_ALU64 | BPF_SUB | BPF_X, .dst_reg = BPF_REG_0, .src_reg = BPF_REG_6},
		{.code = BPF_JMP | BPF_JLT | BPF_K,
		 .dst_reg = BPF_REG_0,
		 .off = -4,
		 .imm = spin_ns},
		{.code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_0},
		{.code = BPF_JMP | BPF_EXIT},
	};
	int program = bpf_prog_load(BPF_PROG_TYPE_PERF_EVENT, "spin", LICENCE, spin,
				    sizeof(spin) / sizeof(*spin), NULL);

	if (program < 0)
		err(1, "cannot load the probe, which needs root and Linux 6.9");
	hook_software_event(program, PERF_COUNT_SW_CPU_CLOCK, PERIOD_MS * 1000000L);
}

static void compute_beside(pid_t job, double share)
{
	struct pollfd end = {.fd = CHECK(syscall(SYS_pidfd_open, job, 0)), .events = POLLIN};
	double start_s = now_s(), start_cpu_s = process_cpu_s();

	/* It works ahead by half a period, since the job ends at any point of the last one. */
	do {
		double due_s = share * (now_s() - start_s + PERIOD_MS / 2e3);

		while (process_cpu_s() - start_cpu_s < due_s)
			compute_steps(5000);
	} while (!CHECK(poll(&end, 1, share ? PERIOD_MS : -1)));
}

int main(int count, char **arguments)
{
	if (count < 3)
		errx(2, "usage: known-cost PERCENT COMMAND...");

	double share = parse_real(arguments[1]) / 100;
	double launch_s = now_s() - process_cpu_s();
	int status;

	if (share)
		hook_timers(share * PROBE_SHARE);
	compute_until(launch_s + share * BEFORE_S_PER_SHARE);

	double start_s = now_s();
	pid_t job = CHECK(fork());

	if (!job) {
		execvp(arguments[2], arguments + 2);
		err(127, "cannot run %s", arguments[2]);
	}
	compute_beside(job, share * BESIDE_SHARE);
	CHECK(waitpid(job, &status, 0));

	double end_s = now_s();

	compute_until(end_s + share * AROUND_SHARE * (end_s - start_s) - (start_s - launch_s));
	return status != 0;
}
