#include "base/signal_monitor.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/message.h"

#define REPORT_LIFE_NS (500 * MILLISECOND_NS)
/* The timeout for a monitor that is stopped. One that only waits for a CPU answers sooner. */
#define ANSWER_WAIT_NS (2 * SECOND_NS)
#define MONITOR_NAME "signal-witness"
/* Sent in place of a signal number, once all signals from before whorl's request are reported. */
#define ANSWER 0

enum monitor_request {
	REQUEST_FOLLOW,
	REQUEST_ANSWER,
};

/* Otherwise a signal to every process named whorl would look like a signal to the whole job. */
static void change_own_name(void)
{
	size_t size = 0;

	free(file_read("/proc/self/cmdline", SIZE_MAX, &size));
	/* The hook has copies of what it needs. */
	memset(program_invocation_name, 0, size);
	snprintf(program_invocation_name, size, MONITOR_NAME);
	prctl(PR_SET_NAME, MONITOR_NAME);
}

/* Otherwise a reader of the job's output would wait until this process had closed it too. */
static void close_streams(int link)
{
	int nothing = open("/dev/null", O_RDWR);

	for (int stream = 0; stream <= STDERR_FILENO; stream++)
		if (stream != link && dup2(nothing, stream) < 0)
			close(stream);
}

/* Returns once whorl has exited. The result is a pidfd of the command, or -1. */
static int report_signals(int link)
{
	sigset_t all;
	int command = -1;

	sigfillset(&all);

	struct pollfd watched[] = {{.fd = link, .events = POLLIN},
				   {.fd = signalfd(-1, &all, SFD_NONBLOCK), .events = POLLIN}};

	for (;;) {
		struct signalfd_siginfo signal;
		struct passed passed = {.count = 0};
		char request = REQUEST_FOLLOW;

		poll(watched, COUNT_OF(watched), -1);
		if (watched[0].revents && message_receive(link, &request, 1, &passed) <= 0)
			return command;
		if (passed.count)
			command = passed.descriptors[0];
		while (read(watched[1].fd, &signal, sizeof(signal)) == sizeof(signal))
			send(link, &signal.ssi_signo, sizeof(signal.ssi_signo), MSG_NOSIGNAL);
		if (request == REQUEST_ANSWER)
			send(link, &(uint32_t){ANSWER}, sizeof(uint32_t), MSG_NOSIGNAL);
	}
}

__attribute__((noreturn)) static void run_monitor(int link, struct orphan_hook hook)
{
	change_own_name();
	close_streams(link);

	int command = report_signals(link);

	if (command >= 0 && hook.run) {
		TEMP_FAILURE_RETRY(poll(&(struct pollfd){.fd = command, .events = POLLIN}, 1, -1));
		hook.run(hook.context);
	}
	_exit(0);
}

bool signal_monitor_start(struct signal_monitor *monitor, struct orphan_hook hook,
			  struct error *error)
{
	int ends[2];

	*monitor = (struct signal_monitor){.link = -1};
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return error_system(error, "cannot watch for signals");
	monitor->link = ends[0];
	monitor->pid = fork();
	if (monitor->pid == 0) {
		close(ends[0]);
		run_monitor(ends[1], hook);
	}
	close(ends[1]);
	return monitor->pid > 0 || error_system(error, "cannot start a process");
}

void signal_monitor_follow(const struct signal_monitor *monitor, pid_t command)
{
	AUTO_CLOSE int descriptor = process_descriptor(command);

	message_send(monitor->link, &(char){REQUEST_FOLLOW}, 1,
		     &(struct passed){{descriptor}, descriptor >= 0});
}

static void forget_if_old(struct signal_monitor *monitor, uint32_t number)
{
	if (clock_now_ns() - monitor->unmatched[number].latest_ns >= REPORT_LIFE_NS)
		monitor->unmatched[number].count = 0;
}

static bool read_report(struct signal_monitor *monitor, int64_t deadline_ns)
{
	int64_t wait_ns = MAX(deadline_ns - clock_now_ns(), 0);
	uint32_t number;

	if (!descriptor_await(monitor->link, howmany(wait_ns, MILLISECOND_NS)) ||
	    read(monitor->link, &number, sizeof(number)) != sizeof(number))
		return false;
	monitor->unanswered -= number == ANSWER;
	forget_if_old(monitor, number);
	monitor->unmatched[number].count++;
	monitor->unmatched[number].latest_ns = clock_now_ns();
	return true;
}

/* On a busy node, a missing report may only mean that the monitor has not run yet. */
static void await_answer(struct signal_monitor *monitor)
{
	int64_t deadline_ns = clock_now_ns() + ANSWER_WAIT_NS;

	if (monitor->unanswered || !message_send(monitor->link, &(char){REQUEST_ANSWER}, 1, NULL))
		return;
	for (monitor->unanswered = 1; monitor->unanswered && read_report(monitor, deadline_ns);)
		continue;
}

bool signal_monitor_received(struct signal_monitor *monitor, int number, int64_t deadline_ns)
{
	unsigned *count = &monitor->unmatched[number].count;
	sigset_t pending;

	forget_if_old(monitor, number);
	while (read_report(monitor, *count ? 0 : deadline_ns))
		continue;
	if (!*count)
		await_answer(monitor);
	if (!*count)
		return false;
	--*count;
	/* Only real-time signals queue. Repeats of other signals merge into one. */
	if (number < SIGRTMIN && !sigpending(&pending) && !sigismember(&pending, number))
		*count = 0;
	return true;
}

void signal_monitor_drain(struct signal_monitor *monitor)
{
	while (read_report(monitor, 0))
		continue;
}

void signal_monitor_stop(struct signal_monitor *monitor)
{
	if (monitor->pid > 0) {
		kill(monitor->pid, SIGKILL);
		waitpid(monitor->pid, NULL, 0);
	}
	close_descriptor(&monitor->link);
	*monitor = (struct signal_monitor){.link = -1};
}
