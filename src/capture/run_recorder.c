#include "capture/run_recorder.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/message.h"
#include "base/thread.h"
#include "capture/live_helper.h"
#include "capture/probes/sampler.h"

struct run_recording {
	struct recorder recorder;
	struct live_helper live;
	int link, command, events; /* the last is readable when either of the others is */
	pid_t parent, self, monitor;
	struct command_status status;
	int64_t ended_ns; /* when either process noticed; or 0 */
};

static void watch(const struct run_recording *run, int descriptor)
{
	epoll_ctl(run->events, EPOLL_CTL_ADD, descriptor, &(struct epoll_event){.events = EPOLLIN});
}

static void note_end(struct run_recording *run, int64_t time_ns)
{
	run->ended_ns = run->ended_ns && run->ended_ns < time_ns ? run->ended_ns : time_ns;
}

/* The parent may be stopped, so the command is watched from here too. */
static void take_status(struct run_recording *run)
{
	struct passed passed;
	ssize_t size;

	while ((size = message_receive(run->link, &run->status, sizeof(run->status), &passed)) >
	       0) {
		if (passed.count)
			watch(run, run->command = passed.descriptors[0]);
		if (run->status.has_ended)
			note_end(run, run->status.ended_ns);
	}
	if (!size || errno != EAGAIN)
		_exit(EXIT_SUCCESS);
	if (run->command >= 0 && descriptor_await(run->command, 0))
		note_end(run, clock_now_ns());
}

static void collect(void *context)
{
	struct run_recording *run = context;
	pid_list all = {0}, pids = {0};

	take_status(run);
	if (run->recorder.uses_proc)
		process_list_descendants(run->parent, &all);
	array_each (pid, &all)
		if (*pid != run->monitor && *pid != run->self &&
		    !live_helper_owns(&run->live, *pid))
			array_push(&pids, {*pid});
	recorder_collect(&run->recorder, &pids);
	array_free(&all);
	array_free(&pids);
}

static void wait_without_recording(struct run_recording *run)
{
	take_status(run);
	if (!run->ended_ns)
		command_end_note_poll(&run->recorder.job.command_end,
				      recorder_now_ns(&run->recorder), INT64_MAX);
	for (; !run->ended_ns; take_status(run))
		descriptor_await(run->events, -1);
}

static void follow(struct run_recording *run)
{
	struct recorder *recorder = &run->recorder;

	/* A job that fills its memory at once must not outrun the profile's first commit. */
	if (!recorder->uses_proc)
		thread_raise_priority();
	/* Meanwhile the parent starts the command, on another CPU. */
	if (sampler_own_cpus() > 1)
		profile_add_tables(recorder->writer);
	/* Reading the topology first would delay a short job, and the notice of its end. */
	descriptor_await(run->link, -1);
	collect(run);
	if (!run->ended_ns)
		recorder_wait(recorder, run->events, INT64_MAX);
	collect(run);
	recorder_publish(recorder, getpid());
	for (take_status(run); !run->ended_ns; take_status(run)) {
		collect(run);
		recorder_tick(recorder);
		if (recorder->options->output)
			live_helper_tick(&run->live, recorder);
		if (!recorder_is_live(recorder))
			wait_without_recording(run);
		if (!run->ended_ns)
			recorder_wait(recorder, run->events, INT64_MAX);
	}
	live_helper_stop(&run->live);
	recorder_drain(recorder, collect, run);
	for (take_status(run); !run->status.has_ended; take_status(run))
		descriptor_await(run->link, -1);
	recorder_store_outcome(recorder, run->ended_ns - recorder->job.start_ns,
			       run->status.wait_status, &run->status.usage);
}

static void begin(struct run_recording *run, char *const command[])
{
	CLEANUP(words_free) struct words words = words_from_vector(command);
	struct recorder *recorder = &run->recorder;

	profile_put_words(recorder->writer, "command", &words);
	recorder_begin(recorder, false);
	recorder->limiter.may_exit_early = true;
	recorder->job.command_end.ends_recording = !recorder->uses_proc;
	recorder_expect(recorder, getppid(), CLAIM_NEXT_CHILD);
}

/* If they stayed blocked, real-time signals to the group would queue up against the job's limit. */
static void discard_queued_signals(void)
{
	sigset_t queued;

	sigemptyset(&queued);
	for (int number = SIGRTMIN; number <= SIGRTMAX; number++) {
		signal(number, SIG_IGN);
		sigaddset(&queued, number);
	}
	sigprocmask(SIG_UNBLOCK, &queued, NULL);
}

struct last_steps {
	struct report_hook hook;
	struct profile_writer *writer;
	int64_t spare_bytes;
	int link;
};

static void *send_report(void *context)
{
	const struct last_steps *steps = context;
	AUTO_FREE char *report =
		steps->hook.run(steps->writer, steps->spare_bytes, steps->hook.context);

	/* This removes the journal of a commit that did not succeed. */
	if (!profile_is_saved(steps->writer))
		profile_close(steps->writer);
	if (report)
		message_send(steps->link, report, strlen(report) + 1, NULL);
	return NULL;
}

static void *close_recorder(void *recorder)
{
	recorder_close(recorder);
	return NULL;
}

/* Freeing a large job takes milliseconds, so it is done beside the analysis. */
static void report_and_close(struct run_recording *run, struct report_hook hook)
{
	struct recorder *recorder = &run->recorder;
	struct last_steps steps = {hook, TAKE(recorder->writer),
				   limiter_spare_bytes(&recorder->limiter), run->link};

	setpriority(PRIO_PROCESS, 0, recorder->niceness);
	thread_run_both(send_report, &steps, close_recorder, recorder);
}

void run_recorder(const struct recorder_options *options, struct report_hook hook,
		  char *const command[], pid_t monitor, int link)
{
	struct run_recording *run = alloc_zeroed(1, sizeof(*run));
	struct recorder *recorder = &run->recorder;
	struct recorder_status status = {0};
	struct recorder_options own = *options;

	own.has_own_process = true;
	memory_limit_raise_oom_score();
	discard_queued_signals();
	run->link = link;
	run->command = -1;
	run->events = epoll_create1(EPOLL_CLOEXEC);
	run->parent = process_parent();
	run->self = process_self();
	run->monitor = monitor;
	watch(run, link);
	status.has_failed =
		!recorder_open(recorder, &own, basename(command[0]), false, &status.error);
	if (!status.has_failed) {
		begin(run, command);
		status.uses_proc = recorder->uses_proc;
		message_send(link, &status, sizeof(status), NULL);
		follow(run);
		status.has_failed = !recorder_finish(recorder, &status.error);
	}

	bool has_profile = !status.has_failed && profile_is_saved(recorder->writer);

	if (!has_profile)
		recorder_close(recorder);
	message_send(link, &status, sizeof(status), NULL);
	if (has_profile)
		report_and_close(run, hook);
	_exit(EXIT_SUCCESS);
}
