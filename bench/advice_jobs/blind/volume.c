/* The volume of a ball by Monte Carlo, with libc's locked generator or one for each thread. */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
	POINTS = 5800000,
	DIMENSIONS = 5
};

int main(int argc, char **argv)
{
	int shared = argc > 1 && !strcmp(argv[1], "shared");
	long inside = 0;

#pragma omp parallel reduction(+ : inside)
	{
		unsigned seed = omp_get_thread_num();

#pragma omp for
		for (long point = 0; point < POINTS; point++) {
			double squared = 0;

			for (int d = 0; d < DIMENSIONS; d++) {
				double x = (shared ? rand() : rand_r(&seed)) / (double)RAND_MAX;

				squared += x * x;
			}
			inside += squared < 1;
		}
	}
	printf("%g\n", 32.0 * inside / POINTS);
	return 0;
}
