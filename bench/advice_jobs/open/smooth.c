/* A stencil on two threads, with a third that only wakes to report progress. */
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

enum {
	SIDE = 400
};

static float grid[2][SIDE][SIDE];

static void *report(void *unused)
{
	while (usleep(500000) == 0)
		puts("working");
	return unused;
}

int main(void)
{
	pthread_t reporter;

	pthread_create(&reporter, NULL, report, NULL);
#pragma omp parallel for num_threads(2)
	for (int member = 0; member < 2; member++) {
		float(*cell)[SIDE] = grid[member];

		for (int x = 0; x < SIDE; x++)
			cell[0][x] = 1;
		for (int step = 0; step < 170000; step++)
			for (int y = 1; y < SIDE - 1; y++)
				for (int x = 0; x < SIDE; x++)
					cell[y][x] =
						0.01F + 0.49F * (cell[y - 1][x] + cell[y + 1][x]);
	}
	printf("%g\n", grid[0][9][9] + grid[1][9][9]);
}
