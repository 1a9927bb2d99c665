#include "base/child.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"

/* How long a sender gets to reach the rest of the job after it has reached whorl. */
#define WITNESS_WAIT_MS 30
#define REPORT_LIFE_NS (500 * MILLISECOND_NS)
#define WITNESS_NAME "signal-witness"

/* Every signal that a person or a scheduler may send to end, warn or suspend a job. */
static void relayed_signals(sigset_t *set)
{
	static const int signals[] = {SIGHUP,  SIGINT,	SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2,
				      SIGALRM, SIGXCPU, SIGURG,	 SIGTSTP, SIGCONT};

	sigemptyset(set);
	for (size_t i = 0; i < COUNT_OF(signals); i++)
		sigaddset(set, signals[i]);
	for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
		sigaddset(set, number);
}

/* Or a signal to everything named whorl would look like one to the whole job. */
static void disown_name(void)
{
	size_t size = 0;

	free(file_read("/proc/self/cmdline", SIZE_MAX, &size));
	memset(program_invocation_name, 0, size);
	snprintf(program_invocation_name, size, WITNESS_NAME);
	prctl(PR_SET_NAME, WITNESS_NAME);
}

/*
 * A signal sent to whorl alone must be passed on. One sent to the whole group or job must not, or
 * the command gets it twice. Only another member of the group can tell the two apart.
 */
__attribute__((noreturn)) static void be_witness(int reports, pid_t parent)
{
	sigset_t relayed;

	relayed_signals(&relayed);
	disown_name();
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	for (int stream = 0; stream <= STDERR_FILENO; stream++)
		if (stream != reports)
			close(stream);
	while (getppid() == parent) {
		int number = sigwaitinfo(&relayed, NULL);

		if (number > 0 && write(reports, &number, sizeof(number)) < 0)
			break;
	}
	_exit(0);
}

bool child_prepare(struct child *child, struct error *error)
{
	pid_t self = getpid();
	sigset_t watched, blocked;
	int reports[2];

	*child = (struct child){.signals = -1, .witness_reports = -1};
	relayed_signals(&watched);
	sigaddset(&watched, SIGCHLD);
	/* A closed stream or a full quota must not end whorl while the job runs. */
	blocked = watched;
	sigaddset(&blocked, SIGPIPE);
	sigaddset(&blocked, SIGXFSZ);
	sigprocmask(SIG_BLOCK, &blocked, &child->original_mask);
	/* Were it ignored, the kernel would discard the exit status. */
	sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL},
		  &child->original_child_action);
	child->signals = signalfd(-1, &watched, SFD_CLOEXEC | SFD_NONBLOCK);
	if (child->signals < 0 || pipe2(reports, O_CLOEXEC))
		return error_system(error, "cannot watch for signals");
	child->witness_reports = reports[0];
	child->witness = fork();
	if (child->witness == 0)
		be_witness(reports[1], self);
	close(reports[1]);
	return child->witness > 0 || error_system(error, "cannot start a process");
}

static bool read_report(struct child *child, int wait_ms)
{
	struct pollfd reports = {.fd = child->witness_reports, .events = POLLIN};
	int number;

	if (poll(&reports, 1, wait_ms) <= 0 ||
	    read(reports.fd, &number, sizeof(number)) != sizeof(number))
		return false;
	child->witnessed_ns[number] = clock_now_ns();
	return true;
}

static bool witness_got(struct child *child, int number)
{
	bool is_fresh = clock_now_ns() - child->witnessed_ns[number] < REPORT_LIFE_NS;

	if (!is_fresh)
		child->witnessed_ns[number] = 0;
	/* Signals of one kind that came close together are one here, and several there. */
	while (read_report(child, child->witnessed_ns[number] ? 0 : WITNESS_WAIT_MS))
		continue;

	bool got = child->witnessed_ns[number];

	child->witnessed_ns[number] = 0;
	return got;
}

/* Even a signal to the whole group has missed a command that did not exist yet. */
static void pass_on_early_signals(struct child *child)
{
	sigset_t early;

	relayed_signals(&early);
	/* A command that stopped before its exec would keep child_start waiting. */
	sigdelset(&early, SIGTSTP);
	sigdelset(&early, SIGCONT);
	for (int number; (number = sigtimedwait(&early, NULL, &(struct timespec){0})) > 0;) {
		witness_got(child, number);
		kill(child->pid, number);
	}
}

__attribute__((noreturn)) static void
become_command(const struct child *child, char *const command[], const struct user *user, int link)
{
	int number;

	/* Until the parent is ready, signals are blocked, so one that comes both ways is one. */
	while (read(link, &number, sizeof(number)) < 0 && errno == EINTR)
		continue;
	sigaction(SIGCHLD, &child->original_child_action, NULL);
	sigprocmask(SIG_SETMASK, &child->original_mask, NULL);
	if (user_become(user))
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

	child->pid = fork();
	if (child->pid == 0) {
		close(ends[0]);
		become_command(child, command, user, ends[1]);
	}
	close(ends[1]);
	if (child->pid < 0)
		return error_system(error, "cannot start '%s'", command[0]);
	pass_on_early_signals(child);
	shutdown(link, SHUT_WR);
	if (TEMP_FAILURE_RETRY(read(link, &number, sizeof(number))) != sizeof(number))
		return true;
	child_wait(child);
	child->failure_status = number == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
	errno = number;
	error_system(error, "cannot run '%s'", command[0]);
	if (number != ENOENT)
		return error_remedy(error,
				    "Check that it is a program, and that it may be executed.");
	return error_remedy(error, "Check the name, or give its full path (sudo changes PATH).");
}

static void reap(struct child *child)
{
	int status;

	for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
		if (pid == child->witness)
			child->witness = 0;
		if (pid == child->pid) {
			child->ended = true;
			child->ended_ns = clock_now_ns();
			child->wait_status = status;
		}
	}
	getrusage(RUSAGE_CHILDREN, &child->usage);
}

/* The signal that has stopped it, or 0. */
static int stopped_by(const struct child *child)
{
	siginfo_t news = {0};

	waitid(P_PID, child->pid, &news, WSTOPPED | WNOHANG | WNOWAIT);
	return news.si_pid ? news.si_status : 0;
}

static bool is_in_foreground(void)
{
	AUTO_CLOSE int terminal = open("/dev/tty", O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	return terminal >= 0 && tcgetpgrp(terminal) == getpgrp();
}

/* The shell waits for whorl, so whorl stops if the job does. A debugger's SIGSTOP is no cause. */
static void follow_stop(struct child *child)
{
	int cause = stopped_by(child);
	sigset_t suspend;

	if (!cause || !(child->is_suspending || (cause == SIGTSTP && is_in_foreground())))
		return;
	sigemptyset(&suspend);
	sigaddset(&suspend, SIGTSTP);
	/* It is blocked, and a SIGCONT from here on withdraws it. */
	raise(SIGTSTP);
	if (!stopped_by(child))
		sigtimedwait(&suspend, NULL, &(struct timespec){0});
	sigprocmask(SIG_UNBLOCK, &suspend, NULL);
	sigprocmask(SIG_BLOCK, &suspend, NULL);
	child->is_suspending = false;
}

void child_attend(struct child *child)
{
	struct signalfd_siginfo signal;

	while (read(child->signals, &signal, sizeof(signal)) == sizeof(signal)) {
		if (signal.ssi_signo == SIGTSTP || signal.ssi_signo == SIGCONT)
			child->is_suspending = signal.ssi_signo == SIGTSTP;
		if (signal.ssi_signo == SIGCHLD)
			reap(child);
		else if (!child->ended && (!witness_got(child, signal.ssi_signo) ||
					   getpgid(child->pid) != getpgrp()))
			kill(child->pid, signal.ssi_signo);
	}
	while (read_report(child, 0))
		continue;
	follow_stop(child);
}

void child_wait(struct child *child)
{
	while (!child->ended) {
		poll(&(struct pollfd){.fd = child->signals, .events = POLLIN}, 1, -1);
		child_attend(child);
	}
}

void child_release(struct child *child)
{
	if (child->witness > 0) {
		kill(child->witness, SIGKILL);
		waitpid(child->witness, NULL, 0);
	}
	close_descriptor(&child->signals);
	close_descriptor(&child->witness_reports);
}
