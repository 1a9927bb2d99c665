/*
 * Usage: kernels SECONDS BYTES
 * Takes turns at functions that each spend their time in one way, and time themselves.
 * BYTES is a power of two, so that one chain leads through all of the array.
 */
#include <stdio.h>
#include <time.h>

#include "common.h"

#define KERNEL __attribute__((noinline))
#define ROUNDS 4
#define LINE_WORDS 8
#define SMALL_COUNT 512

typedef double pair __attribute__((vector_size(16)));

static uint64_t *large;
static size_t large_lines;

KERNEL static void gather(void)
{
	static uint64_t line;

	/* Each address depends on the load before it, so the time is all latency. */
	for (int i = 0; i < 5000; i++)
		line = large[line * LINE_WORDS];
}

KERNEL static void scale_pairs(void)
{
	static pair values[SMALL_COUNT];

	for (int pass = 0; pass < 2000; pass++) {
		for (int i = 0; i < SMALL_COUNT; i++)
			values[i] = values[i] * 0.5 + 1;
		__asm__ volatile("" : : "r"(values) : "memory");
	}
}

KERNEL static void iterate(void)
{
	static double value;

	for (int i = 0; i < 200000; i++)
		value = value * 0.5 + 1;
}

KERNEL static void nap(void)
{
	CHECK(nanosleep(&(struct timespec){.tv_nsec = 50000000}, NULL));
}

static struct {
	const char *name;
	void (*function)(void);
	double share, spent_s;
} kernels[] = {
	{"gather", gather, .share = 0.25},
	{"scale_pairs", scale_pairs, .share = 0.2},
	{"iterate", iterate, .share = 0.1},
	{"nap", nap, .share = 0.45},
};

#define KERNEL_COUNT (sizeof(kernels) / sizeof(*kernels))

int main(int count, char **arguments)
{
	if (count != 3)
		errx(EXIT_FAILURE, "usage: kernels SECONDS BYTES");

	double round_s = parse_real(arguments[1]) / ROUNDS;
	size_t bytes = parse_size(arguments[2]);

	large_lines = bytes / sizeof(*large) / LINE_WORDS;
	large = allocate(large_lines * LINE_WORDS, sizeof(*large));
	for (size_t line = 0; line < large_lines; line++)
		large[line * LINE_WORDS] = (line * 1664525 + 1013904223) % large_lines;
	for (size_t turn = 0; turn < ROUNDS * KERNEL_COUNT; turn++) {
		size_t i = turn % KERNEL_COUNT;
		double start_s = now_s();

		while (now_s() < start_s + round_s * kernels[i].share)
			kernels[i].function();
		kernels[i].spent_s += now_s() - start_s;
	}
	printf("{\"wall_s\": %f", process_age_s());
	for (size_t i = 0; i < KERNEL_COUNT; i++)
		printf(", \"%s\": %f", kernels[i].name, kernels[i].spent_s);
	puts("}");
	return 0;
}
