// Applies a transition matrix to a distribution, again and again.
#include <cstdio>
#include <string>
#include <vector>

constexpr size_t STATES = 3000;
using Vector = std::vector<double>;

static void step_by_column(const Vector &matrix, const Vector &from, Vector &to)
{
	for (size_t j = 0; j < STATES; j++) {
		double sum = 0;
		for (size_t i = 0; i < STATES; i++)
			sum += from[i] * matrix[i * STATES + j];
		to[j] = sum;
	}
}

static void step_by_row(const Vector &matrix, const Vector &from, Vector &to)
{
	to.assign(STATES, 0);
	for (size_t i = 0; i < STATES; i++)
		for (size_t j = 0; j < STATES; j++)
			to[j] += from[i] * matrix[i * STATES + j];
}

int main(int, char **argv)
{
	Vector matrix(STATES * STATES), from(STATES, 1.0 / STATES), to(STATES);
	for (size_t i = 0; i < matrix.size(); i++)
		matrix[i] = (1 + i % 3) / (2.0 * STATES);
	auto step = std::string(argv[1]) == "columns" ? step_by_column : step_by_row;
	for (int t = 0; t < 24; t++) {
		step(matrix, from, to);
		from.swap(to);
	}
	std::printf("%g\n", from[0]);
}
