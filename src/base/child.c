#include "base/child.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/confinement.h"

/* How long to wait for a sender that has signalled whorl to signal the rest of the job too. */
#define MONITOR_WAIT_NS (30 * MILLISECOND_NS)
#define SIGNALS_PER_TURN 64

bool child_prepare(struct child *child, struct orphan_hook hook, struct error *error)
{
	sigset_t all;

	*child = (struct child){.signals = -1, .monitor.link = -1};
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &child->original_mask);
	/* If SIGCHLD were ignored, the kernel would discard the exit status. */
	sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL},
		  &child->original_child_action);
	/* Interval timers survive an exec but not a fork, and they were meant for the command. */
	for (size_t i = 0; i < COUNT_OF(child->timers); i++)
		setitimer(i, &(struct itimerval){0}, &child->timers[i]);
	child->signals = signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK);
	if (child->signals < 0)
		return error_system(error, "cannot watch for signals");
	return signal_monitor_start(&child->monitor, hook, error);
}

/* The kernel sends SIGPIPE and SIGXFSZ in the name of the process that wrote. */
static bool is_about_whorl(int number, int code, pid_t sender)
{
	if (number == SIGXCPU || number == SIGCHLD)
		return code > 0;
	return (number == SIGPIPE || number == SIGXFSZ) && sender == getpid();
}

static void pass_on(const struct child *child, int number, int code, void *value)
{
	if (code != SI_QUEUE || sigqueue(child->pid, number, (union sigval){.sival_ptr = value}))
		kill(child->pid, number);
}

static bool is_stop_signal(int number)
{
	return number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}

/*
 * Forwards all signals that came before the fork, since they missed the command even if they were
 * sent to the whole group.
 */
static void pass_on_early_signals(struct child *child)
{
	int64_t deadline_ns = clock_now_ns() + MONITOR_WAIT_NS;
	siginfo_t signal;
	sigset_t early;

	sigfillset(&early);
	/* A command that stopped before its exec would keep child_start waiting. */
	for (int number = 1; number < NSIG; number++)
		if (is_stop_signal(number) || number == SIGCONT || number == SIGCHLD)
			sigdelset(&early, number);
	while (sigtimedwait(&early, &signal, &(struct timespec){0}) > 0) {
		if (is_about_whorl(signal.si_signo, signal.si_code, signal.si_pid))
			continue;
		signal_monitor_received(&child->monitor, signal.si_signo, deadline_ns);
		pass_on(child, signal.si_signo, signal.si_code, signal.si_ptr);
	}
}

__attribute__((noreturn)) static void
become_command(const struct child *child, char *const command[], const struct user *user, int link)
{
	int number;

	/*
	 * Signals stay blocked until the parent is ready, so one that is also forwarded arrives
	 * only once.
	 */
	while (read(link, &number, sizeof(number)) < 0 && errno == EINTR)
		continue;
	sigaction(SIGCHLD, &child->original_child_action, NULL);
	sigprocmask(SIG_SETMASK, &child->original_mask, NULL);
	for (size_t i = 0; i < COUNT_OF(child->timers); i++)
		setitimer(i, &child->timers[i], NULL);
	if (user_become(user) && confinement_enter())
		execvp(command[0], command);
	number = errno;
	_exit(write(link, &number, sizeof(number)) < 0 ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN);
}

bool child_start(struct child *child, char *const command[], const struct user *user,
		 struct error *error)
{
	int ends[2], number;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return error_system(error, "cannot start '%s'", command[0]);

	AUTO_CLOSE int link = ends[0];

	getrusage(RUSAGE_CHILDREN, &child->earlier);
	child->pid = fork();
	if (child->pid == 0) {
		close(ends[0]);
		become_command(child, command, user, ends[1]);
	}
	close(ends[1]);
	if (child->pid < 0)
		return error_system(error, "cannot start '%s'", command[0]);
	signal_monitor_follow(&child->monitor, child->pid);
	pass_on_early_signals(child);
	shutdown(link, SHUT_WR);
	if (TEMP_FAILURE_RETRY(read(link, &number, sizeof(number))) != sizeof(number))
		return true;
	child_wait(child);
	child->failure_status = number == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
	errno = number;
	error_system(error, "cannot run '%s'", command[0]);
	if (number != ENOENT)
		return error_remedy(
			error, "Check that the file is a program, and that you may execute it.");
	return error_remedy(error, "Check the name, or give its full path (sudo changes PATH).");
}

static void read_usage(struct child *child)
{
	const struct rusage *earlier = &child->earlier;
	struct rusage *usage = &child->usage;

	getrusage(RUSAGE_CHILDREN, usage);
	timersub(&usage->ru_utime, &earlier->ru_utime, &usage->ru_utime);
	timersub(&usage->ru_stime, &earlier->ru_stime, &usage->ru_stime);
	usage->ru_minflt -= earlier->ru_minflt;
	usage->ru_majflt -= earlier->ru_majflt;
	usage->ru_inblock -= earlier->ru_inblock;
	usage->ru_oublock -= earlier->ru_oublock;
	usage->ru_nvcsw -= earlier->ru_nvcsw;
	usage->ru_nivcsw -= earlier->ru_nivcsw;
	/*
	 * ru_maxrss is the maximum over all children, so it is the command's only if it has risen.
	 */
	if (usage->ru_maxrss <= earlier->ru_maxrss)
		usage->ru_maxrss = 0;
}

static void reap(struct child *child)
{
	int status;

	for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
		if (pid == child->monitor.pid)
			child->monitor.pid = 0;
		if (pid == child->pid) {
			child->ended = true;
			child->ended_ns = clock_now_ns();
			child->wait_status = status;
		}
	}
	read_usage(child);
}

/* The signal that has stopped it, or 0. */
static int stopped_by(const struct child *child)
{
	siginfo_t info = {0};

	waitid(P_PID, child->pid, &info, WSTOPPED | WNOHANG | WNOWAIT);
	return info.si_pid ? info.si_status : 0;
}

static bool is_in_foreground(void)
{
	AUTO_CLOSE int terminal = open("/dev/tty", O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	return terminal >= 0 && tcgetpgrp(terminal) == getpgrp();
}

/*
 * The shell waits for whorl, so whorl must stop when the job does, unless a debugger stopped the
 * job.
 */
static void follow_stop(struct child *child)
{
	int cause = stopped_by(child);
	sigset_t suspend;

	if (!cause || !(child->suspension || (cause == SIGTSTP && is_in_foreground())))
		return;

	/* From the stop signal, the shell learns whether the job wants the terminal. */
	int number = is_stop_signal(cause) ? cause : child->suspension;

	sigemptyset(&suspend);
	sigaddset(&suspend, number);
	/* The signal is still blocked, so a SIGCONT from here on cancels it. */
	raise(number);
	if (!stopped_by(child))
		sigtimedwait(&suspend, NULL, &(struct timespec){0});
	sigprocmask(SIG_UNBLOCK, &suspend, NULL);
	sigprocmask(SIG_BLOCK, &suspend, NULL);
	child->suspension = 0;
}

static void take_signal(struct child *child, const struct signalfd_siginfo *signal,
			int64_t deadline_ns)
{
	int number = signal->ssi_signo;

	if (is_stop_signal(number) || number == SIGCONT)
		child->suspension = number == SIGCONT ? 0 : number;
	if (number == SIGCHLD)
		reap(child);
	if (!child->ended && !is_about_whorl(number, signal->ssi_code, signal->ssi_pid) &&
	    (!signal_monitor_received(&child->monitor, number, deadline_ns) ||
	     getpgid(child->pid) != getpgrp()))
		pass_on(child, number, signal->ssi_code, (void *)signal->ssi_ptr);
}

void child_handle_signals(struct child *child)
{
	struct signalfd_siginfo signals[SIGNALS_PER_TURN];
	ssize_t size = read(child->signals, signals, sizeof(signals));
	/*
	 * The whole batch shares one deadline, so that a stream of signals cannot stall the
	 * recording.
	 */
	int64_t deadline_ns = clock_now_ns() + MONITOR_WAIT_NS;

	for (ssize_t i = 0; i < size / (ssize_t)sizeof(*signals); i++)
		take_signal(child, &signals[i], deadline_ns);
	signal_monitor_drain(&child->monitor);
	follow_stop(child);
}

void child_wait(struct child *child)
{
	while (!child->ended) {
		poll(&(struct pollfd){.fd = child->signals, .events = POLLIN}, 1, -1);
		child_handle_signals(child);
	}
}

void child_release(struct child *child)
{
	signal_monitor_stop(&child->monitor);
	close_descriptor(&child->signals);
}
