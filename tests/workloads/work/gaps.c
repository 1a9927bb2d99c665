/* A busy loop that logs each time that it was interrupted, and what that did to its cache. */
#include <fcntl.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "work.h"

#define SHORTEST_GAP_S 1e-6
#define LONGEST_CALL_S 10e-6
#define MAX_GAPS_PER_S 10000
#define LINE_BYTES 64
#define BLOCK_BYTES (4 * KIB)
#define BLOCKS 128 /* They fit in the second-level cache. */

/* The log is an array of these. */
struct gap {
	double start_s;
	double length_s;
	/* The part in which another thread or the hypervisor had the CPU. */
	double off_cpu_s;
	/* How much longer the next pass over the blocks took than the one after it. */
	double refill_s;
	/* Whether this kernel ran in it. If not, the hypervisor caused it. */
	bool in_kernel;
};

/*
 * On x86, the return from an interrupt resets a null selector in ES to 0, and the return from a
 * hypervisor does not. Elsewhere, and with FRED, the mark is never lost.
 */
static void set_mark(void)
{
#ifdef __x86_64__
	__asm__ volatile("mov %0, %%es" : : "r"(1));
#endif
}

static bool mark_is_lost(void)
{
	unsigned selector = 1;

#ifdef __x86_64__
	__asm__ volatile("mov %%es, %0" : "=r"(selector));
#endif
	return !selector;
}

/* Returns a running total, and when it was taken. The scheduler often switches during this call. */
static double off_cpu_s(double *time_s)
{
	struct timespec used;

	do {
		*time_s = now_s();
		clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	} while (now_s() - *time_s > LONGEST_CALL_S);
	return *time_s - used.tv_sec - used.tv_nsec * 1e-9;
}

static void read_block(const volatile char *block)
{
	for (size_t i = 0; i < BLOCK_BYTES; i += LINE_BYTES)
		KEEP(block[i]);
}

/* Returns the number of gaps. */
static size_t watch_clock(const char *blocks, double deadline_s, struct gap *log, size_t room)
{
	double last_s, last_off_s = off_cpu_s(&last_s), refill_s = 0;
	size_t count = 0, since_gap = 2 * BLOCKS;

	set_mark();
	for (size_t i = 0; last_s < deadline_s; i++) {
		read_block(blocks + i % BLOCKS * BLOCK_BYTES);

		double time_s = now_s(), step_s = time_s - last_s;

		if (step_s > SHORTEST_GAP_S) {
			double off_s = off_cpu_s(&time_s);

			if (count == room)
				errx(1, "over %d gaps a second", MAX_GAPS_PER_S);
			log[count++] = (struct gap){.start_s = last_s,
						    .length_s = time_s - last_s,
						    .off_cpu_s = off_s - last_off_s,
						    .in_kernel = mark_is_lost()};
			last_off_s = off_s;
			since_gap = 0;
			refill_s = 0;
			set_mark();
			time_s = now_s();
		} else if (since_gap < 2 * BLOCKS) {
			refill_s += since_gap < BLOCKS ? step_s : -step_s;
			if (++since_gap == 2 * BLOCKS)
				log[count - 1].refill_s = refill_s;
		}
		last_s = time_s;
	}
	return count;
}

void step_gaps(struct call *call)
{
	size_t room = (call->seconds + 1) * MAX_GAPS_PER_S;
	struct gap *log = map_anonymous(room * sizeof(*log), MAP_PRIVATE | MAP_POPULATE);
	char *blocks = map_anonymous(BLOCKS * BLOCK_BYTES, MAP_PRIVATE | MAP_POPULATE);
	struct timespec tick;

	double start_s = now_s();
	size_t count = watch_clock(blocks, call->deadline_s, log, room);
	double watched_s = now_s() - start_s;
	int file = CHECK(open(call->text, O_WRONLY | O_CREAT | O_TRUNC, 0666));

	if ((size_t)CHECK(write(file, log, count * sizeof(*log))) != count * sizeof(*log))
		errx(1, "no room for %s", call->text);
	CHECK(close(file));
	CHECK(munmap(log, room * sizeof(*log)));
	CHECK(munmap(blocks, BLOCKS * BLOCK_BYTES));
	CHECK(clock_getres(CLOCK_MONOTONIC_COARSE, &tick));
	tally_add("watched_s", watched_s);
	tally_add("tick_ns", tick.tv_nsec);
}
