/*
 * Usage: callers SHAPE SECONDS
 * Calls first() and second() in turn, which time themselves. They have frames of equal size and
 * share everything below them, so only a whole and fresh stack tells them apart.
 */
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "common.h"

/* The functions are neither inlined nor merged, and none ends in a tail call. */
#ifdef __clang__
#define FRAME __attribute__((noinline))
#else
#define FRAME __attribute__((noipa))
#endif
#define NO_TAIL_CALL() __asm__ volatile("")

#define FIRST_TURN_S 0.012
#define SECOND_TURN_S 0.004
#define BRIEF_SLEEP_S 20e-6
#define RECURSION_DEPTH 3000

static void (*shape)(double seconds);
static double run_s, first_s, second_s;

FRAME static void compute(double seconds)
{
	for (double end_s = now_s() + seconds; now_s() < end_s;)
		compute_steps(20000);
}

FRAME static void pause_for(double seconds)
{
	nanosleep(&(struct timespec){(time_t)seconds, (long)(seconds * 1e9) % 1000000000}, NULL);
	NO_TAIL_CALL();
}

/* Many brief waits from one caller, and a single one from the other, at the same depth. */
FRAME static void pause_unevenly(double seconds)
{
	double end_s = now_s() + seconds;

	while (now_s() < end_s)
		pause_for(seconds < FIRST_TURN_S ? BRIEF_SLEEP_S : seconds);
}

/* NOLINTNEXTLINE(misc-no-recursion): that is its purpose */
FRAME static void recurse(int depth, double seconds)
{
	char frame[64];

	KEEP(frame);
	if (depth)
		recurse(depth - 1, seconds);
	else
		compute(seconds);
	KEEP(frame);
}

static void recurse_deeply(double seconds)
{
	recurse(RECURSION_DEPTH, seconds);
}

FRAME static void use_large_frame(double seconds)
{
	char frame[1536 * KIB];

	KEEP(frame);
	compute(seconds);
	KEEP(frame);
}

/* As a Fortran procedure with an automatic array. */
FRAME static void use_two_large_frames(double seconds)
{
	char *frame = alloca(seconds > 0 ? 2 * MIB : 1);

	KEEP(frame);
	use_large_frame(seconds);
	KEEP(frame);
}

/* Vector code that also has an array of variable size gets its frame's base from memory. */
FRAME static void use_aligned_frame(double seconds)
{
	_Alignas(64) char aligned[64];
	char variable[seconds > 0 ? 100 : 200];

	KEEP(aligned);
	KEEP(variable);
	compute(seconds);
	KEEP(variable);
}

static volatile double handler_s;

FRAME static void handle(int number)
{
	compute(handler_s);
	KEEP(number);
}

static void compute_in_handler(double seconds)
{
	handler_s = seconds;
	sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handle}, NULL);
	raise(SIGUSR1);
}

FRAME static void hang(double seconds)
{
	pause_for(seconds < FIRST_TURN_S ? run_s : BRIEF_SLEEP_S);
	NO_TAIL_CALL();
}

FRAME static void first(void)
{
	double start_s = now_s();

	shape(FIRST_TURN_S);
	first_s += now_s() - start_s;
}

FRAME static void second(void)
{
	double start_s = now_s();

	shape(SECOND_TURN_S);
	second_s += now_s() - start_s;
}

FRAME static void *take_turns(void *unused)
{
	for (double end_s = now_s() + run_s; now_s() < end_s;) {
		first();
		second();
	}
	return unused;
}

static const struct {
	const char *name;
	void (*function)(double seconds);
	int is_in_thread;
} shapes[] = {
	{"compute", compute, 0},
	{"thread", use_large_frame, 1},
	{"waits", pause_for, 0},
	{"uneven-waits", pause_unevenly, 0},
	{"recursion", recurse_deeply, 0},
	{"large-frames", use_two_large_frames, 0},
	{"aligned-frame", use_aligned_frame, 0},
	{"signal", compute_in_handler, 0},
	{"hang", hang, 0},
};

int main(int count, char **arguments)
{
	pthread_t thread;

	for (size_t i = 0; count == 3 && i < sizeof(shapes) / sizeof(*shapes); i++) {
		if (strcmp(arguments[1], shapes[i].name) != 0)
			continue;
		shape = shapes[i].function;
		run_s = parse_real(arguments[2]);
		if (!shapes[i].is_in_thread)
			take_turns(NULL);
		else if (pthread_create(&thread, NULL, take_turns, NULL) ||
			 pthread_join(thread, NULL))
			errx(EXIT_FAILURE, "cannot run a thread");
		printf("{\"first_s\": %f, \"second_s\": %f}\n", first_s, second_s);
		return 0;
	}
	errx(EXIT_FAILURE, "usage: callers SHAPE SECONDS");
}
