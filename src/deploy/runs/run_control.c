#include "deploy/runs/run_control.h"

#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"

#define POLL_US 20000
#define POLLS_PER_AGE 20
#define LONGEST_POLL_US 1000000
/* Queries become less frequent, since each one loads the scheduler. */
#define FIRST_QUERY_NS (2 * SECOND_NS)
#define LONGEST_QUERY_NS (60 * SECOND_NS)
/* How long to wait for the status file, which a shared file system may show late. */
#define LATE_STATUS_NS (5 * SECOND_NS)

static volatile sig_atomic_t is_interrupted;

const struct scheduler *run_scheduler(const struct run_folder *run)
{
	return scheduler_of_kind(run->record.scheduler) ?: &local_scheduler;
}

enum queue_state run_queue_state(const struct run_folder *run)
{
	const char *id = run->record.id;

	return id ? run_scheduler(run)->state(id) : QUEUE_GONE;
}

static void note_interrupt(int number)
{
	is_interrupted = number;
}

void run_catch_interrupts(void)
{
	/* A second one is not caught. */
	struct sigaction action = {.sa_handler = note_interrupt,
				   .sa_flags = SA_RESETHAND | SA_RESTART};

	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
}

bool run_is_interrupted(void)
{
	return is_interrupted;
}

bool run_copy_log(const struct run_folder *run, long *offset, FILE *stream)
{
	AUTO_FREE char *path =
		alloc_string(run->record.log) ?: alloc_printf("%s/" RUN_LOG, run->path);
	AUTO_FCLOSE FILE *log = fopen(path, "re");
	char block[BUFSIZ];

	if (!log || fseek(log, *offset, SEEK_SET))
		return false;
	for (size_t size; (size = fread(block, 1, sizeof(block), log)); *offset += size)
		fwrite(block, 1, size, stream);
	return !fflush(stream);
}

bool run_await(struct run_folder *run, FILE *echo)
{
	bool is_local = run_scheduler(run) == &local_scheduler, was_interrupted = is_interrupted;
	int64_t start_ns = clock_now_ns(), query_ns = start_ns, give_up_ns = INT64_MAX;
	long offset = 0;

	for (int64_t now_ns = start_ns; is_interrupted == 0 || was_interrupted;
	     now_ns = clock_now_ns()) {
		if (now_ns >= query_ns && give_up_ns == INT64_MAX) {
			give_up_ns = run_queue_state(run) != QUEUE_GONE ? INT64_MAX
				     : is_local || run->is_cancelled || !run->record.id
					     ? now_ns
					     : now_ns + LATE_STATUS_NS;
			query_ns =
				is_local
					? now_ns
					: now_ns + MIN(MAX((now_ns - start_ns) / 4, FIRST_QUERY_NS),
						       LONGEST_QUERY_NS);
		}
		run_refresh(run);
		if (echo)
			run_copy_log(run, &offset, echo);
		if (run->has_ended || now_ns >= give_up_ns)
			return true;
		usleep(MIN(MAX((now_ns - start_ns) / MICROSECOND_NS / POLLS_PER_AGE, POLL_US),
			   LONGEST_POLL_US));
	}
	return false;
}

bool run_pause(struct run_folder *run, double pause_s)
{
	static int64_t query_ns;

	for (double end_s = clock_now_s() + pause_s;
	     !is_interrupted && !run->has_ended && clock_now_s() < end_s; run_refresh(run))
		usleep(fmin(pause_s * 1e6 / 2, LONGEST_POLL_US));
	if (is_interrupted || run->has_ended || clock_now_ns() < query_ns)
		return !is_interrupted && !run->has_ended;
	query_ns = clock_now_ns() + MAX(FIRST_QUERY_NS, pause_s * SECOND_NS);
	return run_queue_state(run) != QUEUE_GONE;
}

void run_await_cleanup(struct run_folder *run)
{
	for (int64_t pause_us = POLL_US; run_queue_state(run) != QUEUE_GONE;
	     pause_us = MIN(2 * pause_us, LONGEST_POLL_US))
		usleep(pause_us);
	if (run_scheduler(run)->clear && run->record.id)
		run_scheduler(run)->clear(run->record.id);
	run_refresh(run);
}

bool run_cancel(struct run_folder *run, struct error *error)
{
	AUTO_FREE char *mark = alloc_printf("%s/" RUN_CANCELLED, run->path);

	run_refresh(run);
	if (run->has_ended || run_queue_state(run) == QUEUE_GONE) {
		error_set(error, "%s has already ended", basename(run->path));
		return error_remedy(error, "`whorl deploy --status` shows how it ended.");
	}
	/* The mark comes first, so that nobody takes the cancellation for a failure. */
	if (!run_write(run, RUN_CANCELLED, "\n", error))
		return false;
	if (run_scheduler(run)->cancel(run->record.id, error))
		return true;
	unlink(mark);
	return error_wrap(error, "cannot cancel %s", basename(run->path));
}
