// Advects tracers, and sorts them by position in each step to find the largest gap.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <parallel/algorithm>
#include <string>
#include <vector>

static void advect(std::vector<double> &x)
{
#pragma omp parallel for
	for (size_t i = 0; i < x.size(); i++)
		x[i] = std::fmod(x[i] + 2 + std::sin(9000 * x[i]), 1.0);
}

static double largest_gap(std::vector<double> &x, bool parallel)
{
	if (parallel)
		__gnu_parallel::sort(x.begin(), x.end());
	else
		std::sort(x.begin(), x.end());
	double gap = 0;
	for (size_t i = 1; i < x.size(); i++)
		gap = std::max(gap, x[i] - x[i - 1]);
	return gap;
}

int main(int, char **argv)
{
	std::vector<double> x(400000);
	for (size_t i = 0; i < x.size(); i++)
		x[i] = double(i) / x.size();
	for (int step = 0; step < 58; step++) {
		advect(x);
		std::printf("%g\n", largest_gap(x, std::string(argv[1]) == "parallel"));
	}
}
