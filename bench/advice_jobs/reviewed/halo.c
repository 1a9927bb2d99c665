// Relaxes a field. Each rank tests only its own residual, so one leaves the loop before the other.
#include <mpi.h>
#include <stdio.h>
int main(int argc, char **argv)
{
	int rank;
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	double residual = 1 + 9 * rank, edge, total;
	while (residual > 1e-6) {
		MPI_Sendrecv(&residual, 1, MPI_DOUBLE, 1 - rank, 0, &edge, 1, MPI_DOUBLE, 1 - rank,
			     0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
		residual *= 0.99;
	}
	MPI_Allreduce(&residual, &total, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
	printf("%g\n", total);
	MPI_Finalize();
}
