/* An inlined call, a clone, an OpenMP region, and a hidden function right after an exported one. */
#include "spin.h"

#ifndef HIDDEN
#define HIDDEN hidden_neighbour
#endif

void exported(void);

static inline __attribute__((always_inline)) void inlined(void)
{
	SPIN();
}

__attribute__((noinline)) void exported(void)
{
	inlined();
}

static __attribute__((noinline)) void HIDDEN(void)
{
	SPIN();
}

static __attribute__((noinline)) void cloned(int step)
{
	SPIN();
	spun = step;
}

static __attribute__((noinline)) void in_parallel(void)
{
#pragma omp parallel num_threads(2)
	SPIN();
}

int main(void)
{
	exported();
	HIDDEN();
	cloned(3);
	in_parallel();
	return 0;
}
