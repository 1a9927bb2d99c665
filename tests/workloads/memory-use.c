/* Poor uses of memory, each beside a harmless one that looks like it: memory-use MODE SECONDS. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define SIDE 3000
#define MEBIBYTE (1L << 20)
#define KERNEL __attribute__((noipa)) static

struct particle {
	double mass, others[15];
};

static double seconds;
static void *volatile kept;
static _Alignas(128) volatile long tallies[32];
static atomic_long *counters;

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec + time.tv_nsec / 1e9;
}

/* It prints the time of a round, by which two modes can be compared. */
#define REPEAT(work)                                                                               \
	do {                                                                                       \
		double start = now();                                                              \
		long rounds = 0;                                                                   \
		for (; now() < start + seconds; rounds++)                                          \
			(work);                                                                    \
		printf("%g\n", (now() - start) / rounds);                                          \
	} while (0)

KERNEL void *filled(size_t bytes)
{
	return memset(malloc(bytes), 1, bytes);
}

KERNEL void add_to_tally(long slot)
{
	for (long i = 0; i < 1000000; i++)
		tallies[slot] += i;
}

KERNEL void add_to_counter(long slot)
{
	for (long i = 0; i < 100000; i++)
		atomic_fetch_add(&counters[slot], 1);
}

static void *tally(void *slot)
{
	REPEAT(add_to_tally((long)slot));
	return NULL;
}

static void *count(void *slot)
{
	REPEAT(add_to_counter((long)slot));
	return NULL;
}

static void run_pair(void *(*work)(void *), long apart)
{
	pthread_t other;

	pthread_create(&other, NULL, work, (void *)apart);
	work(NULL);
	pthread_join(other, NULL);
}

static void run_forked(void *(*work)(void *))
{
	work((void *)(long)!fork());
	wait(NULL);
}

KERNEL void scale_columns(double *matrix, int side)
{
	for (int column = 0; column < side; column++)
		for (int row = 0; row < side; row++)
			matrix[row * side + column] += 0.5;
}

KERNEL void scale_rows(double *matrix, int side)
{
	for (int row = 0; row < side; row++)
		for (int column = 0; column < side; column++)
			matrix[row * side + column] += 0.5;
}

KERNEL void scale_tiles(double *matrix, int side)
{
	for (int first = 0; first < side; first += 20)
		for (int column = 0; column < side; column++)
			for (int row = first; row < first + 20; row++)
				matrix[row * side + column] += 0.5;
}

KERNEL void scale_through_pointers(double **rows, int side)
{
	for (int column = 0; column < side; column++)
		for (int row = 0; row < side; row++)
			rows[row][column] += 0.5;
}

KERNEL void scale_at_random(double *matrix, int side)
{
	for (unsigned long i = 0, state = 1; i < MEBIBYTE; i++) {
		state = state * 6364136223846793005UL + 1;
		matrix[(state >> 32) * side * side >> 32] += 0.5;
	}
}

KERNEL void add_mass(struct particle *particles, long number)
{
	for (long i = 0; i < number; i++)
		particles[i].mass += 0.5;
}

static bool walk(const char *mode)
{
	static double *rows[SIDE];
	double *matrix = filled(sizeof(double) * SIDE * SIDE);

	for (long row = 0; row < SIDE; row++)
		rows[row] = matrix + row * SIDE;
	if (!strcmp(mode, "columns"))
		REPEAT(scale_columns(matrix, SIDE));
	else if (!strcmp(mode, "rows"))
		REPEAT(scale_rows(matrix, SIDE));
	else if (!strcmp(mode, "cached"))
		REPEAT(scale_columns(matrix, 300));
	else if (!strcmp(mode, "tiles"))
		REPEAT(scale_tiles(matrix, SIDE));
	else if (!strcmp(mode, "pointers"))
		REPEAT(scale_through_pointers(rows, SIDE));
	else if (!strcmp(mode, "random"))
		REPEAT(scale_at_random(matrix, SIDE));
	else if (!strcmp(mode, "structs"))
		REPEAT(add_mass((void *)matrix, SIDE * SIDE / 16));
	else
		return false;
	return true;
}

KERNEL void use_scratch(void)
{
	free(filled(40 * MEBIBYTE));
}

KERNEL void remember(void)
{
	double until = now() + 0.01;

	kept = filled(MEBIBYTE);
	while (now() < until)
		;
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;

	const char *mode = argv[1];

	seconds = atof(argv[2]);
	counters =
		mmap(NULL, 4096, PROT_READ | PROT_WRITE,
		     MAP_ANONYMOUS | (strcmp(mode, "private") ? MAP_SHARED : MAP_PRIVATE), -1, 0);
	if (!strcmp(mode, "neighbours") || !strcmp(mode, "padded"))
		run_pair(tally, *mode == 'p' ? 16 : 1);
	else if (!strcmp(mode, "counters") || !strcmp(mode, "counter"))
		run_pair(count, !strcmp(mode, "counters"));
	else if (!strcmp(mode, "padded-counters"))
		run_pair(count, 16);
	else if (!strcmp(mode, "shared") || !strcmp(mode, "private"))
		run_forked(count);
	else if (!strcmp(mode, "scratch"))
		REPEAT(use_scratch());
	else if (!strcmp(mode, "leak"))
		REPEAT(remember());
	else
		return !walk(mode);
	return 0;
}
