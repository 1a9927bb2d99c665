/* Usage: columns down|across. Sums each column of a matrix that is stored by rows. */
#include <stdio.h>
#include <string.h>

enum {
	ROWS = 6000,
	COLUMNS = 3000
};

static double matrix[ROWS * COLUMNS], sums[COLUMNS];

__attribute__((noinline, optimize("O2"))) static double column_sum(const double *top)
{
	double sum = 0;

	for (long row = 0; row < ROWS; row++)
		sum += top[row * COLUMNS];
	return sum;
}

__attribute__((noinline)) static void add_row(const double *row)
{
	for (long column = 0; column < COLUMNS; column++)
		sums[column] += row[column];
}

int main(int argc, char **argv)
{
	int is_down = argc > 1 && strcmp(argv[1], "down") == 0;

	for (long i = 0; i < ROWS * COLUMNS; i++)
		matrix[i] = i % 7;
	for (int pass = 0; pass < 12; pass++)
		for (long i = 0; i < (is_down ? COLUMNS : ROWS); i++)
			if (is_down)
				sums[i] += column_sum(matrix + i);
			else
				add_row(matrix + i * COLUMNS);
	printf("%g\n", sums[1]);
}
