/* Chemistry in a channel whose hot half needs small time steps, split in halves or in stripes. */
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <string.h>

enum {
	CELLS = 2000,
	STEPS = 54
};

static double react(double fuel, double kelvin)
{
	int substeps = kelvin > 1000 ? 1300 : 50;

	for (int i = 0; i < substeps; i++)
		fuel -= fuel * exp(-9000 / (kelvin + 100 * (1 - fuel))) / substeps;
	return fuel;
}

int main(int argc, char **argv)
{
	static double fuel[CELLS];
	int rank, ranks, stripes = argc > 1 && !strcmp(argv[1], "stripes");

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	for (int cell = 0; cell < CELLS; cell++)
		fuel[cell] = 1;
	for (int step = 0; step < STEPS; step++) {
		double left = 0;

		for (int cell = 0; cell < CELLS; cell++) {
			if ((stripes ? cell % ranks : cell * ranks / CELLS) != rank)
				continue;
			fuel[cell] = react(fuel[cell], 300 + 0.7 * cell);
			left += fuel[cell];
		}
		MPI_Allreduce(MPI_IN_PLACE, &left, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
		if (rank == 0)
			printf("%g\n", left);
	}
	MPI_Finalize();
	return 0;
}
