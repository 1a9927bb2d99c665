/* Steps that do little but switch between threads. After `pin`, all of them share one CPU. */
#include <linux/futex.h>
#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "work.h"

#define ROUND_TRIPS_PER_BATCH 200
#define THREADS_PER_BATCH 50

enum side {
	LEADER,
	PARTNER
};

static size_t partner_cpu; /* Counts from 1. With 0, the partner inherits its CPUs. */
static int pipes[2][2];	   /* By the side that reads. */
static _Atomic enum side turn;

/* Reports what one operation took in the quickest batch, and in all of them. */
static void time_batches(size_t count, size_t batch, void (*operate)(void))
{
	double first_s = now_s(), start_s = first_s, best_s = INFINITY;

	for (size_t left = count; left;) {
		/* The last batch takes the remainder, so that none is short. */
		size_t size = left < 2 * batch ? left : batch;

		for (size_t i = 0; i < size; i++)
			operate();

		double end_s = now_s(), each_s = (end_s - start_s) / size;

		best_s = each_s < best_s ? each_s : best_s;
		start_s = end_s;
		left -= size;
	}
	tally_add("operations", count);
	tally_add("best_ns", best_s * 1e9);
	tally_add("mean_ns", (start_s - first_s) / count * 1e9);
}

static pthread_t start_thread(void *(*body)(void *), void *argument)
{
	pthread_t thread;
	int error = pthread_create(&thread, NULL, body, argument);

	if (error)
		errx(1, "cannot start a thread: %s", strerror(error));
	return thread;
}

void step_partner(struct call *call)
{
	partner_cpu = call->count;
}

static void place_partner(void)
{
	if (partner_cpu)
		step_pin(&(struct call){.count = partner_cpu});
}

static void pipe_send(enum side to)
{
	CHECK(write(pipes[to][1], "", 1));
}

static void pipe_receive(enum side side)
{
	char byte;

	if (CHECK(read(pipes[side][0], &byte, 1)) != 1)
		errx(1, "the other side of the pipe has ended");
}

static void pipe_round_trip(void)
{
	pipe_send(PARTNER);
	pipe_receive(LEADER);
}

void step_pipe_pingpong(struct call *call)
{
	CHECK(pipe(pipes[LEADER]));
	CHECK(pipe(pipes[PARTNER]));
	pid_t child = child_fork();

	if (!child) {
		place_partner();
		for (size_t i = 0; i < call->count; i++) {
			pipe_receive(PARTNER);
			pipe_send(LEADER);
		}
		_exit(0);
	}
	close(pipes[LEADER][1]);
	close(pipes[PARTNER][0]);
	time_batches(call->count, ROUND_TRIPS_PER_BATCH, pipe_round_trip);
	child_wait(child);
	close(pipes[LEADER][0]);
	close(pipes[PARTNER][1]);
}

static void futex_send(enum side to)
{
	turn = to;
	CHECK(syscall(SYS_futex, &turn, FUTEX_WAKE_PRIVATE, 1));
}

static void futex_receive(enum side side)
{
	while (turn != side)
		syscall(SYS_futex, &turn, FUTEX_WAIT_PRIVATE, !side, NULL);
}

static void futex_round_trip(void)
{
	futex_send(PARTNER);
	futex_receive(LEADER);
}

static void *futex_answer(void *call)
{
	place_partner();
	for (size_t i = 0; i < ((struct call *)call)->count; i++) {
		futex_receive(PARTNER);
		futex_send(LEADER);
	}
	return NULL;
}

void step_futex_pingpong(struct call *call)
{
	pthread_t partner = start_thread(futex_answer, call);

	time_batches(call->count, ROUND_TRIPS_PER_BATCH, futex_round_trip);
	pthread_join(partner, NULL);
}

static void *do_nothing(void *argument)
{
	return argument;
}

static void start_and_join(void)
{
	pthread_join(start_thread(do_nothing, NULL), NULL);
}

void step_thread_churn(struct call *call)
{
	time_batches(call->count, THREADS_PER_BATCH, start_and_join);
}
