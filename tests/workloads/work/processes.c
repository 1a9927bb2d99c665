/* Steps that sleep, enter the kernel or make processes. */
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/times.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "work.h"

#define CALLS_PER_ROUND 500

pid_t child_fork(void)
{
	pid_t child = CHECK(fork());

	if (!child)
		CHECK(prctl(PR_SET_PDEATHSIG, SIGKILL));
	return child;
}

void child_wait(pid_t child)
{
	int status;

	CHECK(waitpid(child, &status, 0));
	if (status)
		errx(1, "a child ended with wait status %#x", status);
}

void step_sleep(struct call *call)
{
	struct timespec left = {.tv_sec = call->seconds};

	left.tv_nsec = (call->seconds - left.tv_sec) * 1e9;
	while (nanosleep(&left, &left) < 0 && errno == EINTR)
		;
}

void step_pin(struct call *call)
{
	cpu_set_t cpus = {0};

	CPU_SET(call->count - 1, &cpus);
	CHECK(sched_setaffinity(0, sizeof(cpus), &cpus));
}

void step_nullcalls(struct call *call)
{
	double best_s = INFINITY;

	do {
		double start_s = now_s();

		for (int i = 0; i < CALLS_PER_ROUND; i++)
			getppid();

		double round_s = now_s() - start_s;

		best_s = round_s < best_s ? round_s : best_s;
	} while (time_left(call));
	tally_add("call_ns", best_s / CALLS_PER_ROUND * 1e9);
}

/* Unlike getppid, times does enough in the kernel to outweigh the way in and out. */
void step_syscalls(struct call *call)
{
	struct tms spent;

	do {
		for (int i = 0; i < CALLS_PER_ROUND; i++)
			times(&spent);
		tally_add("calls", CALLS_PER_ROUND);
	} while (time_left(call));
}

void step_forks(struct call *call)
{
	pid_t *children = allocate(call->count, sizeof(*children));

	for (size_t i = 0; i < call->count; i++) {
		children[i] = child_fork();
		if (!children[i]) {
			compute_until(call->deadline_s);
			_exit(0);
		}
	}
	for (size_t i = 0; i < call->count; i++)
		child_wait(children[i]);
	free(children);
	tally_add("processes", call->count);
}

static void leave_orphan(const struct call *call, int report)
{
	pid_t parent = getpid();

	if (CHECK(fork()))
		return;
	while (getppid() == parent)
		usleep(100);
	compute_until(call->deadline_s);
	double cpu_s = process_cpu_s();

	CHECK(write(report, &cpu_s, sizeof(cpu_s)));
}

/* This process does not reap the orphan, so getrusage leaves its time out. */
void step_orphan(struct call *call)
{
	int report[2];
	double cpu_s;

	CHECK(pipe(report));
	pid_t child = child_fork();

	if (!child) {
		leave_orphan(call, report[1]);
		_exit(0);
	}
	close(report[1]);
	child_wait(child);
	if (CHECK(read(report[0], &cpu_s, sizeof(cpu_s))) != sizeof(cpu_s))
		errx(1, "the orphan died before it reported");
	close(report[0]);
	tally_add("orphan_cpu_s", cpu_s);
	tally_add("processes", 2);
}

void step_spawn(struct call *call)
{
	int discard = CHECK(open("/dev/null", O_WRONLY | O_CLOEXEC));
	char program[PATH_MAX] = "", step[64];

	/* Executing the link itself would name every child "exe". */
	CHECK(readlink("/proc/self/exe", program, sizeof(program) - 1));
	snprintf(step, sizeof(step), "compute:%g", call->seconds);
	for (size_t i = 0; i < call->count; i++) {
		pid_t child = child_fork();

		if (!child) {
			CHECK(dup2(discard, STDOUT_FILENO));
			execl(program, program, step, NULL);
			err(1, "cannot run %s", program);
		}
		child_wait(child);
	}
	close(discard);
	tally_add("processes", call->count);
}
