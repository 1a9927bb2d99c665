// Smooths a long signal repeatedly, with a work array for each pass.
#include <stdio.h>
#include <stdlib.h>
enum {
	N = 5000000
};
static void smooth(double *signal)
{
#ifdef REUSE
	static double work[N];
#else
	double *work = malloc(N * sizeof *work);
	if (!work)
		abort();
#endif
	for (int i = 0; i < N - 1; i++)
		work[i] = signal[i] + signal[i + 1];
	for (int i = 1; i < N - 1; i++)
		signal[i] = 0.25 * (work[i - 1] + work[i]);
#ifndef REUSE
	free(work);
#endif
}
int main(void)
{
	static double signal[N];
	for (int i = 0; i < N; i++)
		signal[i] = i % 97;
	for (int pass = 0; pass < 55; pass++)
		smooth(signal);
	printf("%g\n", signal[N / 2]);
}
