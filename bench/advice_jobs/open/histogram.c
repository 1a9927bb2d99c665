/* Usage: histogram packed|padded. Each thread counts into its own part of a shared table. */
#include <omp.h>
#include <stdio.h>
#include <string.h>

static _Alignas(128) long table[1024];

static void count_events(long *own, unsigned state)
{
	for (long event = 0; event < 120000000; event++) {
		state = state * 1664525 + 1013904223;
#pragma omp atomic
		own[state >> 30]++;
	}
}

int main(int argc, char **argv)
{
	int spacing = argc > 1 && strcmp(argv[1], "padded") == 0 ? 32 : 4;

#pragma omp parallel num_threads(2)
	count_events(table + spacing * omp_get_thread_num(), omp_get_thread_num());
	printf("%ld\n", table[0]);
}
