/*
 * The process that the shell or the scheduler waits for stays small, and is the command's parent.
 * A child of it records, so the kernel can kill the recorder without anyone losing the command.
 */
#include "capture/run.h"

#include <errno.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/message.h"
#include "base/thread.h"
#include "capture/recovery.h"

/* The parent drops its code pages only after this long, which spares a short job the cost. */
#define SHRINK_AFTER_MS 10

struct run_parent {
	const struct recorder_options *options;
	struct child *child;
	struct run_report *report;
	pid_t recorder;
	int link;
	int64_t start_ns;
	struct recorder_exit recorder_exit;
};

static void deliver_after_kill(void *delivery)
{
	delivery_close(delivery);
}

static bool start_recorder(struct run_parent *run, char *const command[], struct error *error)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return error_system(error, "cannot start the recorder");
	run->link = ends[0];
	run->recorder = fork();
	if (!run->recorder) {
		close(run->link);
		close(run->child->signals);
		close(run->child->monitor.link);
		run_recorder(run->options, run->report->hook, command, run->child->monitor.pid,
			     ends[1]);
	}
	close(ends[1]);
	return run->recorder > 0 || error_system(error, "cannot start the recorder");
}

/* False if the recorder has exited without sending its status. */
static bool await_recorder(const struct run_parent *run, struct recorder_status *status)
{
	ssize_t size;

	/* The kernel first reports that the other end left something unread. */
	do
		size = recv(run->link, status, sizeof(*status), 0);
	while (size < 0 && (errno == EINTR || errno == ECONNRESET));
	return size == sizeof(*status);
}

static char *await_report(const struct run_parent *run)
{
	ssize_t size;

	do
		size = recv(run->link, NULL, 0, MSG_PEEK | MSG_TRUNC);
	while (size < 0 && (errno == EINTR || errno == ECONNRESET));
	if (size <= 0)
		return NULL;

	AUTO_FREE char *text = alloc_zeroed(size, 1);

	return recv(run->link, text, size, 0) == size ? TAKE(text) : NULL;
}

static void end_recorder(struct run_parent *run)
{
	close_descriptor(&run->link);
	run->link = -1;
	if (run->recorder > 0)
		run->recorder_exit = recovery_wait(run->recorder);
	run->recorder = 0;
}

static void send_start(const struct run_parent *run)
{
	AUTO_CLOSE int command = process_descriptor(run->child->pid);

	message_send(run->link, &(struct command_status){0}, sizeof(struct command_status),
		     &(struct passed){{command}, command >= 0});
}

/* Forwards signals until the recorder sends its status or exits. */
static void wait_for_status(const struct run_parent *run)
{
	struct child *child = run->child;
	struct pollfd watched[] = {{run->link, POLLIN, 0}, {child->signals, POLLIN, 0}};

	while (poll(watched, COUNT_OF(watched), -1) < 0 || !watched[0].revents) {
		child_handle_signals(child);

		struct command_status status = {true, child->wait_status, child->ended_ns,
						child->usage};

		if (child->ended)
			message_send(run->link, &status, sizeof(status), NULL);
	}
}

static bool continue_without_recorder(struct run_parent *run, struct error *error)
{
	struct child *child = run->child;
	struct recovery recovery;

	end_recorder(run);

	bool has_profile = recovery_open(&recovery, run->options->delivery, &run->recorder_exit) &&
			   delivery_reload(run->options->delivery);

	memory_limit_drop_code_pages();
	while (!child->ended) {
		descriptor_await(child->signals, recovery_poll(&recovery));
		child_handle_signals(child);
	}
	recovery_poll(&recovery);
	recovery_close(&recovery, child->ended_ns - run->start_ns, child->wait_status,
		       &child->usage);
	if (has_profile)
		return true;
	error_set(error, "the job was not recorded: the recorder was killed as it started");
	return error_remedy(error, "If memory ran out, give the job 64 MiB more.");
}

static bool follow(struct run_parent *run, char *const command[], struct error *error)
{
	struct recorder_status status = {0};
	bool is_recording = await_recorder(run, &status);

	*error = status.error;
	if (status.has_failed)
		return false;
	/*
	 * Orphans must remain descendants, so that they are polled and their resource usage is
	 * collected.
	 */
	if (status.uses_proc)
		prctl(PR_SET_CHILD_SUBREAPER, 1);
	run->start_ns = clock_now_ns();
	if (!child_start(run->child, command, run->options->user, error))
		return false;
	send_start(run);
	/* This comes after the job's start, since the job would inherit the priority. */
	thread_raise_priority();
	if (!descriptor_await(run->child->signals, SHRINK_AFTER_MS))
		memory_limit_drop_code_pages();
	wait_for_status(run);
	if (!is_recording || !await_recorder(run, &status))
		return continue_without_recorder(run, error);
	*error = status.error;
	delivery_reload(run->options->delivery);
	return !status.has_failed;
}

bool capture_run(const struct recorder_options *options, char *const command[], struct child *child,
		 struct run_report *report, struct error *error)
{
	struct run_parent run = {options, child, report, .link = -1};
	int niceness = getpriority(PRIO_PROCESS, 0);
	bool is_recorded =
		child_prepare(child, (struct orphan_hook){deliver_after_kill, options->delivery},
			      error) &&
		start_recorder(&run, command, error) && follow(&run, command, error);

	child_release(child);
	if (is_recorded && run.recorder > 0)
		report->text = await_report(&run);
	if (report->text) {
		report->recorder = run.recorder;
		run.recorder = 0;
	}
	end_recorder(&run);
	setpriority(PRIO_PROCESS, 0, niceness);
	return is_recorded;
}
