/* A step's recorder. It adds tasks as they join, and follows them until the last has ended. */
#include <errno.h>
#include <math.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "capture/live_helper.h"
#include "capture/node_facts.h"
#include "service/step/guard.h"
#include "service/step/protocol.h"
#include "service/step/step.h"
#include "store/finalize.h"
#include "store/job_summary.h"

/* How long to wait for tasks that have not joined, once all that did join have ended. */
#define JOINING_NS (2 * SECOND_NS)
/* How long to wait for a task's exit status after it has ended. */
#define STATUS_NS SECOND_NS
#define STATUS_STEP_MS 50
#define EVENTS_PER_TURN 64
#define CPU_SETS 8

struct task {
	struct step_message joining;
	int pidfd;
	int64_t gone_ns; /* 0 while it lives */
	bool is_over;
};

struct step_recording {
	const struct step_options *options;
	struct recorder_options spooling;
	struct recorder recorder;
	struct delivery delivery;
	struct live_helper live;
	int events, listener;
	ARRAY(struct task) tasks;
	cpu_set_t cpus[CPU_SETS];
	bool is_published, is_closed, has_usage;
	int held_reply, report; /* the last task waits for the end, and has the stream */
	int wait_status;
	struct rusage usage;
	int64_t last_join_ns, ended_ns;
};

static void reply(int *pipe, enum step_reply letter)
{
	if (*pipe >= 0 && write(*pipe, &(char){letter}, 1) < 0)
		errno = 0;
	close_descriptor(pipe);
	*pipe = -1;
}

static void watch(const struct step_recording *step, int descriptor)
{
	epoll_ctl(step->events, EPOLL_CTL_ADD, descriptor,
		  &(struct epoll_event){EPOLLIN, {.fd = descriptor}});
}

static void keep_report(struct step_recording *step, int report)
{
	close_descriptor(&step->report);
	step->report = report;
}

/*
 * The stored allocation is the recorder's own affinity, so that is first set to the union of the
 * tasks'.
 */
static void publish(struct step_recording *step)
{
	if (step->is_published)
		return;
	step->is_published = true;
	sched_setaffinity(0, sizeof(step->cpus), step->cpus);
	recorder_publish(&step->recorder, getpid());
}

static enum step_reply add_task(struct step_recording *step, const struct step_message *message)
{
	struct recorder *recorder = &step->recorder;
	cpu_set_t cpus[CPU_SETS] = {0};

	array_each (task, &step->tasks)
		if (task->joining.rank == message->rank)
			return REPLY_REFUSED;

	int pidfd = step->is_closed ? -1 : process_descriptor(message->pid);

	if (pidfd < 0)
		return REPLY_REFUSED;
	array_push(&step->tasks, {*message, pidfd, 0, false});
	watch(step, pidfd);
	sched_getaffinity(message->pid, sizeof(cpus), cpus);
	CPU_OR_S(sizeof(cpus), step->cpus, step->cpus, cpus);
	recorder_expect(recorder, message->pid,
			message->event == STEP_JOIN_AS_TASK ? CLAIM_NEXT_PROGRAM
							    : CLAIM_NEXT_CHILD);
	node_facts_store_step(recorder->writer, &recorder->batch, step->tasks.count);
	step->last_join_ns = recorder_now_ns(recorder);
	/* The task that seemed to be the last one was not, so it need not wait. */
	if (step->held_reply >= 0 && message->event == STEP_JOIN_AS_PARENT)
		keep_report(step, -1);
	reply(&step->held_reply, REPLY_DONE);
	return recorder->uses_proc ? REPLY_FROM_PROC : REPLY_DONE;
}

static void add_usage(struct rusage *sum, const struct rusage *more)
{
	timeradd(&sum->ru_utime, &more->ru_utime, &sum->ru_utime);
	timeradd(&sum->ru_stime, &more->ru_stime, &sum->ru_stime);
	sum->ru_minflt += more->ru_minflt;
	sum->ru_majflt += more->ru_majflt;
	sum->ru_nvcsw += more->ru_nvcsw;
	sum->ru_nivcsw += more->ru_nivcsw;
	sum->ru_inblock += more->ru_inblock;
	sum->ru_oublock += more->ru_oublock;
}

static void note_end(struct step_recording *step, const struct step_message *message)
{
	array_each (task, &step->tasks) {
		if (task->joining.pid != message->pid || task->is_over)
			continue;
		task->is_over = true;
		step->ended_ns = task->gone_ns ? step->ended_ns : recorder_now_ns(&step->recorder);
		step->wait_status =
			step->wait_status > 0 ? step->wait_status : message->wait_status;
		step->has_usage |= message->has_usage;
		add_usage(&step->usage, &message->usage);
	}
}

/* Slurm reports a task's exit status some time after the task has ended. */
static bool are_all_over(const struct step_recording *step, bool with_status)
{
	array_each (task, &step->tasks)
		if (!task->is_over && (with_status || !task->gone_ns))
			return false;
	return true;
}

static void take_message(struct step_recording *step, int socket)
{
	CLEANUP(passed_close) struct passed passed;
	struct step_message message;
	ssize_t size = message_receive(socket, &message, sizeof(message), &passed);

	if (size != sizeof(message) || !passed.count) {
		if (size >= 0 || errno != EAGAIN)
			close(socket);
		return;
	}

	int pipe = dup(passed.descriptors[0]),
	    report = passed.count > 1 ? passed.descriptors[--passed.count] : -1;

	if (message.event == STEP_END)
		note_end(step, &message);

	bool is_last =
		message.event == STEP_END && are_all_over(step, true) && step->held_reply < 0;

	/*
	 * Other streams are closed at once, since mpirun learns that a rank has failed only when
	 * its streams are closed.
	 */
	if (report >= 0 && (is_last || (message.event == STEP_JOIN_AS_TASK && step->report < 0)))
		keep_report(step, report);
	else
		close_descriptor(&report);
	if (is_last)
		step->held_reply = pipe;
	else
		reply(&pipe, message.event == STEP_END ? REPLY_DONE : add_task(step, &message));
}

static void take_connection(const struct step_recording *step)
{
	int socket = accept4(step->listener, NULL, NULL, SOCK_CLOEXEC);
	struct ucred peer;

	if (socket >= 0 &&
	    !getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}) &&
	    peer.uid == geteuid())
		watch(step, socket);
	else
		close_descriptor(&socket);
}

static void take_event(struct step_recording *step, int descriptor)
{
	array_each (task, &step->tasks) {
		if (task->pidfd != descriptor)
			continue;
		task->gone_ns = recorder_now_ns(&step->recorder);
		step->ended_ns = task->is_over ? step->ended_ns : task->gone_ns;
		close(task->pidfd);
		task->pidfd = -1;
		return;
	}
	if (descriptor == step->listener)
		take_connection(step);
	else
		take_message(step, descriptor);
}

static void collect(void *context)
{
	struct step_recording *step = context;
	pid_list all = {0}, pids = {0};

	array_each (task, &step->tasks) {
		if (!step->recorder.uses_proc || task->gone_ns)
			continue;
		all.count = 0;
		if (task->joining.event == STEP_JOIN_AS_TASK)
			array_push(&all, {task->joining.pid});
		process_list_descendants(task->joining.pid, &all);
		array_each (pid, &all)
			if (*pid != task->joining.monitor)
				array_push(&pids, {*pid});
	}
	recorder_collect(&step->recorder, &pids);
	array_free(&all);
	array_free(&pids);
}

static void take_events(struct step_recording *step, int timeout_ms)
{
	struct epoll_event events[EVENTS_PER_TURN];
	int count = epoll_wait(step->events, events, EVENTS_PER_TURN, timeout_ms);

	for (int i = 0; i < count; i++)
		take_event(step, events[i].data.fd);
}

static void follow(struct step_recording *step)
{
	struct recorder *recorder = &step->recorder;

	for (;;) {
		take_events(step, 0);

		bool is_full = step->tasks.count >= recorder->batch.local_tasks ||
			       recorder_now_ns(recorder) > step->last_join_ns + JOINING_NS;

		collect(step);
		if (is_full && step->tasks.count)
			publish(step);
		if (is_full && are_all_over(step, false))
			break;
		recorder_tick(recorder);
		if (step->is_published && !step->options->is_in_jobs_folder)
			live_helper_tick(&step->live, recorder);
		recorder_wait(recorder, step->events, INT64_MAX);
	}
	step->is_closed = true;
	live_helper_stop(&step->live);
	recorder_drain(recorder, collect, step);
	while (!are_all_over(step, true) && recorder_now_ns(recorder) < step->ended_ns + STATUS_NS)
		take_events(step, STATUS_STEP_MS);
}

/* A task under `whorl run` that sent no status was killed along with it, so SIGKILL is assumed. */
static void assume_killed_if_silent(struct step_recording *step)
{
	array_each (task, &step->tasks)
		if (!task->is_over && task->joining.event == STEP_JOIN_AS_PARENT &&
		    step->wait_status <= 0)
			step->wait_status = W_EXITCODE(0, SIGKILL);
}

static bool has_first_task(const struct step_recording *step)
{
	array_each (task, &step->tasks)
		if (!task->joining.rank)
			return true;
	return false;
}

static bool start(struct step_recording *step, struct error *error)
{
	struct recorder *recorder = &step->recorder;
	char *const *command = step->options->command;
	CLEANUP(words_free) struct words words = words_from_vector(command);

	if (!recorder_open(recorder, &step->spooling, basename(command[0]), false, error))
		return false;
	/* A job's script is one task, whatever its steps will have. */
	recorder->batch.local_tasks = fmax(recorder->batch.local_tasks, 1);
	profile_put_words(recorder->writer, "command", &words);
	recorder_begin(recorder, false);
	recorder->limiter.may_exit_early = true;
	return true;
}

static void summarise(const struct step_recording *step)
{
	const struct recorder_options *spooling = &step->spooling;
	const struct batch_job *batch = &step->recorder.batch;
	AUTO_FINGERPRINT struct fingerprint *own =
		finalize_profile(step->delivery.spooled, spooling->user, spooling->libraries, false,
				 &(struct error){0});

	if (own && batch->job_id && !strcmp(batch->step ?: "", BATCH_STEP) &&
	    fingerprint_has_gap(own, NAME_LIST("ranks-outside")))
		job_summary_store(&(struct ended_script){
			step->delivery.spooled, step->options->recorder.output, batch->job_id, own,
			spooling->user, spooling->libraries});
}

static char *finish(struct step_recording *step, struct error *error)
{
	struct recorder *recorder = &step->recorder;
	struct batch_job *batch = &recorder->batch;

	assume_killed_if_silent(step);
	recorder_store_outcome(recorder, step->ended_ns, step->wait_status,
			       step->has_usage ? &step->usage : NULL);
	/* This is done once per job, and not for each of its steps and nodes. */
	if (has_first_task(step) && batch->step &&
	    (!strcmp(batch->step, BATCH_STEP) || !strcmp(batch->step, "0")))
		batch_ask_time_limit(batch);
	node_facts_store_step(recorder->writer, batch, step->tasks.count);

	bool is_recorded = recorder_finish(recorder, error);

	source_close(&recorder->source);
	if (!is_recorded)
		return NULL;
	summarise(step);
	step_create_report_token(step->options, batch, has_first_task(step));
	return delivery_complete(&step->delivery, error);
}

/* Signals to the whole step are meant for its tasks, and the recorder must outlive them. */
static void detach_from_step(void)
{
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	signal(SIGCHLD, SIG_DFL);
	setsid();
}

void step_record(const struct step_options *options, int socket, bool listens)
{
	AUTO_FREE struct step_recording *step = alloc_zeroed(1, sizeof(*step));
	struct error error;

	detach_from_step();
	*step = (struct step_recording){.options = options,
					.spooling = options->recorder,
					.events = epoll_create1(EPOLL_CLOEXEC),
					.listener = listens ? socket : -1,
					.held_reply = -1,
					.report = -1,
					.wait_status = -1};
	step->spooling.delivery = &step->delivery;

	bool is_open = delivery_open_for(&step->delivery, step->spooling.output,
					 step->spooling.user, &error);

	if (is_open && !guard_fork(&step->spooling, socket))
		return;
	watch(step, socket);

	bool is_started = is_open && start(step, &error);

	if (!is_started)
		log_error(&error);
	/* Until here, standard error was a task's own, so that this message could be seen. */
	dup2(STDIN_FILENO, STDERR_FILENO);
	if (is_started)
		follow(step);
	close_descriptor(&step->listener);
	if (is_started && step->tasks.count) {
		AUTO_FREE char *path = finish(step, &error);

		if (step->report >= 0)
			dup2(step->report, STDERR_FILENO);
		keep_report(step, -1);
		if (path)
			step_report_if_last(options, &step->recorder.batch, path, stderr);
		else
			log_error(&error);
		dup2(STDIN_FILENO, STDERR_FILENO);
	}
	recorder_close(&step->recorder);
	delivery_close(&step->delivery);
	reply(&step->held_reply, REPLY_DONE);
	array_free(&step->tasks);
}
