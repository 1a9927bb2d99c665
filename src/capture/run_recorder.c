#include "capture/run_recorder.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/message.h"

struct run {
	struct recorder recorder;
	int link, command, events; /* the last is readable when either of the others is */
	pid_t parent, self, witness;
	struct command_news news;
	int64_t ended_ns; /* when either process noticed; or 0 */
};

static void watch(const struct run *run, int descriptor)
{
	epoll_ctl(run->events, EPOLL_CTL_ADD, descriptor, &(struct epoll_event){.events = EPOLLIN});
}

static void note_end(struct run *run, int64_t time_ns)
{
	run->ended_ns = run->ended_ns && run->ended_ns < time_ns ? run->ended_ns : time_ns;
}

/* The parent may be stopped, so the command is watched from here too. */
static void take_news(struct run *run)
{
	struct passed passed;
	ssize_t size;

	while ((size = message_receive(run->link, &run->news, sizeof(run->news), &passed)) > 0) {
		if (passed.count)
			watch(run, run->command = passed.descriptors[0]);
		if (run->news.has_ended)
			note_end(run, run->news.ended_ns);
	}
	if (!size || errno != EAGAIN)
		_exit(EXIT_SUCCESS);
	if (run->command >= 0 && descriptor_await(run->command, 0))
		note_end(run, clock_now_ns());
}

static void collect(void *context)
{
	struct run *run = context;
	pid_list all = {0}, pids = {0};

	take_news(run);
	if (run->recorder.uses_proc)
		process_list_descendants(run->parent, &all);
	array_each (pid, &all)
		if (*pid != run->witness && *pid != run->self)
			array_push(&pids, {*pid});
	recorder_collect(&run->recorder, &pids);
	array_free(&all);
	array_free(&pids);
}

static void only_wait(struct run *run)
{
	take_news(run);
	if (!run->ended_ns)
		ending_note_look(&run->recorder.job.ending, recorder_now_ns(&run->recorder),
				 INT64_MAX);
	for (; !run->ended_ns; take_news(run))
		descriptor_await(run->events, -1);
}

static void follow(struct run *run)
{
	struct recorder *recorder = &run->recorder;

	/* Describing the machine would hold up a brief job, and the news of its end. */
	descriptor_await(run->link, -1);
	collect(run);
	if (!run->ended_ns)
		recorder_wait(recorder, run->events, INT64_MAX);
	collect(run);
	recorder_publish(recorder, getpid());
	for (take_news(run); !run->ended_ns; take_news(run)) {
		collect(run);
		recorder_tick(recorder);
		if (!recorder_is_live(recorder))
			only_wait(run);
		if (!run->ended_ns)
			recorder_wait(recorder, run->events, INT64_MAX);
	}
	recorder_see_out(recorder, collect, run);
	for (take_news(run); !run->news.has_ended; take_news(run))
		descriptor_await(run->link, -1);
	recorder_store_outcome(recorder, run->ended_ns - recorder->job.start_ns,
			       run->news.wait_status, &run->news.usage);
}

static void begin(struct run *run, char *const command[])
{
	CLEANUP(words_free) struct words words = words_from_vector(command);
	struct recorder *recorder = &run->recorder;

	profile_put_words(recorder->writer, "command", &words);
	recorder_begin(recorder, false);
	recorder->upkeep.may_leave = true;
	recorder->job.ending.ends_recording = !recorder->uses_proc;
	recorder_expect(recorder, getppid(), CLAIM_NEXT_CHILD);
}

/* Blocked, those sent to the group would pile up, and count against the job's limit on them. */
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

void run_recorder(const struct recorder_options *options, char *const command[], pid_t witness,
		  int link)
{
	struct run *run = alloc_zeroed(1, sizeof(*run));
	struct recorder *recorder = &run->recorder;
	struct recorder_news news = {0};

	memory_budget_volunteer();
	discard_queued_signals();
	run->link = link;
	run->command = -1;
	run->events = epoll_create1(EPOLL_CLOEXEC);
	run->parent = process_parent();
	run->self = process_self();
	run->witness = witness;
	watch(run, link);
	news.has_failed =
		!recorder_open(recorder, options, basename(command[0]), false, &news.error);
	if (!news.has_failed) {
		begin(run, command);
		news.uses_proc = recorder->uses_proc;
		message_send(link, &news, sizeof(news), NULL);
		follow(run);
		news.has_failed = !recorder_finish(recorder, &news.error);
	}
	recorder_close(recorder);
	message_send(link, &news, sizeof(news), NULL);
	_exit(EXIT_SUCCESS);
}
