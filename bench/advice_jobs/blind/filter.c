/* A particle filter that forgets to free the particles of the step before. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum {
	PARTICLES = 50000,
	STEPS = 1600
};

struct filter {
	double *particles;
	unsigned seed;
};

static void propagate(struct filter *filter)
{
	double *next = malloc(PARTICLES * sizeof(*next));

	if (!next)
		exit(1);
	for (int i = 0; i < PARTICLES; i++) {
		double parent = filter->particles[rand_r(&filter->seed) % PARTICLES];

		next[i] = sin(parent) + rand_r(&filter->seed) / (double)RAND_MAX;
	}
	filter->particles = next;
}

int main(void)
{
	static double prior[PARTICLES];
	static struct filter filter = {prior, 1};

	for (int step = 0; step < STEPS; step++)
		propagate(&filter);
	printf("%g\n", filter.particles[0]);
	return 0;
}
