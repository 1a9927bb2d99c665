#include "unit.h"

#include <math.h>
#include <string.h>

#include "plan/linear.h"

#define COUNT 7
#define WIDTH 3
#define assert_near(value, expected) assert_between(value, (expected)-1e-9, (expected) + 1e-9)

TEST(a_cholesky_factor_and_its_solution_are_those_worked_by_hand)
{
	double matrix[] = {9, 0, 0, 6, 20, 0, -3, 6, 30}, vector[] = {3, 10, 18};
	const double factor[] = {3, 0, 0, 2, 4, 0, -1, 2, 5};

	linear_cholesky(matrix, 3);
	linear_solve_lower(matrix, 3, vector);
	for (int i = 0; i < 9; i++)
		assert_near(matrix[i], factor[i]);
	for (int i = 0; i < 3; i++)
		assert_near(vector[i], i + 1);
}

/* That is what makes a fit the least. One case in four has a vector that the others span. */
TEST(the_residual_of_a_fit_is_at_right_angles_to_every_vector)
{
	for (unsigned short trial = 0; trial < 200; trial++) {
		struct seed seed = {{trial}};
		double vectors[WIDTH][COUNT], spoilt[WIDTH * COUNT], residual[COUNT], wanted[COUNT],
			solution[WIDTH];

		for (int i = 0; i < COUNT; i++) {
			residual[i] = wanted[i] = erand48(seed.state);
			for (int j = 0; j < WIDTH; j++)
				vectors[j][i] = j == 1 && trial % 4 == 0 ? vectors[0][i] / 3
									 : erand48(seed.state);
		}
		memcpy(spoilt, vectors, sizeof(spoilt));

		double squares = linear_fit(spoilt, WIDTH, COUNT, wanted, solution);

		for (int j = 0; j < WIDTH; j++)
			for (int i = 0; i < COUNT; i++)
				residual[i] -= solution[j] * vectors[j][i];
		for (int j = 0; j < WIDTH; j++)
			assert_near(linear_dot(vectors[j], residual, COUNT), 0);
		assert_near(squares, linear_dot(residual, residual, COUNT));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_cholesky_factor_and_its_solution_are_those_worked_by_hand),
		cmocka_unit_test(the_residual_of_a_fit_is_at_right_angles_to_every_vector),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
