// Each function is both inlined and called, and must have one name.
#include "spin.h"

namespace solver
{
template <typename T> struct Grid {
	__attribute__((always_inline)) void relax(T)
	{
		SPIN();
	}
};

namespace
{
template <typename T> inline __attribute__((always_inline)) void local()
{
	SPIN();
}
} // namespace
} // namespace solver

int main()
{
	solver::Grid<double> grid;
	auto volatile relax = &solver::Grid<double>::relax;
	auto volatile local = &solver::local<unsigned long>;

	grid.relax(1);
	(grid.*relax)(1);
	solver::local<unsigned long>();
	local();
}
