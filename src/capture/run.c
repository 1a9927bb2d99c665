/*
 * The process that the shell or the scheduler waits for stays small, and is the command's parent.
 * A child of it records, so the kernel can kill the recorder without anyone losing the command.
 */
#include "capture/run.h"

#include <errno.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/message.h"
#include "base/thread.h"
#include "capture/aftermath.h"
#include "capture/run_recorder.h"

/* A job that ends sooner should not pay for it. */
#define SHRINK_AFTER_MS 10

struct run {
	const struct recorder_options *options;
	struct child *child;
	pid_t recorder;
	int link;
	int64_t start_ns;
};

static void deliver_remains(void *delivery)
{
	delivery_close(delivery);
}

static bool start_recorder(struct run *run, char *const command[], struct error *error)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return error_system(error, "cannot start the recorder");
	run->link = ends[0];
	run->recorder = fork();
	if (!run->recorder) {
		close(run->link);
		close(run->child->signals);
		close(run->child->witness.link);
		run_recorder(run->options, command, run->child->witness.pid, ends[1]);
	}
	close(ends[1]);
	return run->recorder > 0 || error_system(error, "cannot start the recorder");
}

/* False if the recorder has gone without a word. */
static bool await_recorder(const struct run *run, struct recorder_news *news)
{
	ssize_t size;

	/* The kernel tells first that the other end left something unread. */
	do
		size = recv(run->link, news, sizeof(*news), 0);
	while (size < 0 && (errno == EINTR || errno == ECONNRESET));
	return size == sizeof(*news);
}

static void end_recorder(struct run *run)
{
	close_descriptor(&run->link);
	run->link = -1;
	if (run->recorder > 0)
		waitpid(run->recorder, NULL, 0);
	run->recorder = 0;
}

static void tell_start(const struct run *run)
{
	AUTO_CLOSE int command = process_descriptor(run->child->pid);

	message_send(run->link, &(struct command_news){0}, sizeof(struct command_news),
		     &(struct passed){{command}, command >= 0});
}

/* Until the recorder has something to say, or has gone. */
static void attend(const struct run *run)
{
	struct child *child = run->child;
	struct pollfd watched[] = {{run->link, POLLIN, 0}, {child->signals, POLLIN, 0}};

	while (poll(watched, COUNT_OF(watched), -1) < 0 || !watched[0].revents) {
		child_attend(child);

		struct command_news news = {true, child->wait_status, child->ended_ns,
					    child->usage};

		if (child->ended)
			message_send(run->link, &news, sizeof(news), NULL);
	}
}

static bool outlast_recorder(struct run *run, struct error *error)
{
	struct child *child = run->child;
	struct aftermath aftermath;

	end_recorder(run);

	bool has_profile = aftermath_open(&aftermath, run->options->delivery) &&
			   delivery_recall(run->options->delivery);

	memory_budget_shrink();
	while (!child->ended) {
		descriptor_await(child->signals, aftermath_look(&aftermath));
		child_attend(child);
	}
	aftermath_look(&aftermath);
	aftermath_close(&aftermath, child->ended_ns - run->start_ns, child->wait_status,
			&child->usage);
	if (has_profile)
		return true;
	error_set(error, "the job was not recorded: the recorder was killed as it started");
	return error_remedy(error, "If memory ran out, give the job 64 MiB more.");
}

static bool follow(struct run *run, char *const command[], struct error *error)
{
	struct recorder_news news = {0};
	bool is_recording = await_recorder(run, &news);

	*error = news.error;
	if (news.has_failed)
		return false;
	/* Orphans must stay in sight, and their usage must come back to someone. */
	if (news.uses_proc)
		prctl(PR_SET_CHILD_SUBREAPER, 1);
	run->start_ns = clock_now_ns();
	if (!child_start(run->child, command, run->options->user, error))
		return false;
	tell_start(run);
	/* Not before the job has started, which would inherit it. */
	thread_hurry();
	if (!descriptor_await(run->child->signals, SHRINK_AFTER_MS))
		memory_budget_shrink();
	attend(run);
	if (!is_recording || !await_recorder(run, &news))
		return outlast_recorder(run, error);
	*error = news.error;
	delivery_recall(run->options->delivery);
	return !news.has_failed;
}

bool capture_run(const struct recorder_options *options, char *const command[], struct child *child,
		 struct error *error)
{
	struct run run = {options, child, .link = -1};
	int niceness = getpriority(PRIO_PROCESS, 0);
	bool is_recorded =
		child_prepare(child, (struct orphan_hook){deliver_remains, options->delivery},
			      error) &&
		start_recorder(&run, command, error) && follow(&run, command, error);

	end_recorder(&run);
	child_release(child);
	setpriority(PRIO_PROCESS, 0, niceness);
	return is_recorded;
}
