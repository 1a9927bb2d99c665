// Metropolis sampling of Ising lattices, one for each thread. Usage: lattice SWEEPS TEMPERATURE
#include <math.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
enum {
	N = 192
};
int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	int sweeps = atoi(argv[1]);
	double accept[5], total = 0;
	for (int e = 0; e < 5; e++)
		accept[e] = exp(-2 * e / atof(argv[2])) * RAND_MAX;
#pragma omp parallel reduction(+ : total)
	{
		unsigned seed = 1 + omp_get_thread_num();
		signed char s[N][N];
		for (int i = 0; i < N; i++)
			for (int j = 0; j < N; j++)
				s[i][j] = 1;
		for (int t = 0; t < sweeps; t++)
			for (int i = 1; i < N - 1; i++)
				for (int j = 1; j < N - 1; j++) {
					int e = s[i][j] * (s[i - 1][j] + s[i + 1][j] + s[i][j - 1] +
							   s[i][j + 1]);
					if (e <= 0 || rand_r(&seed) < accept[e])
						s[i][j] = -s[i][j];
					total += s[i][j];
				}
	}
	printf("%g\n", total / sweeps / N / N);
}
