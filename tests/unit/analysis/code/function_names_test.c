#include "unit.h"

#include <string.h>

#include "analysis/code/function_names.h"
#include "base/alloc.h"

TEST(a_brief_name_keeps_only_scopes_and_the_name)
{
	static const char *const cases[][2] = {
		{"LAMMPS_NS::PairLJCut::compute(int, int)", "LAMMPS_NS::PairLJCut::compute"},
		{"std::vector<int, std::allocator<int> >::size() const", "std::vector::size"},
		{"unsigned long sum<std::pair<int, int> >(void (*)(int))", "sum"},
		{"void (anonymous namespace)::run<3>(Grid&) &&", "run"},
		{"Mesh::name[abi:cxx11]() const", "Mesh::name"},
		{"Kernel::operator()(int) const", "Kernel::operator()"},
		{"std::ostream& operator<< <char>(std::ostream&, char)", "operator<<"},
		{"operator new[](unsigned long)", "operator new[]"},
		{"cooperator<int>(int)", "cooperator"},
		{"solve(int)::{lambda(int)#1}::operator()(int) const",
		 "solve::{lambda#1}::operator()"},
		{"<module>", "<module>"},
		{"fit.<locals>.<lambda>", "fit.<locals>.<lambda>"},
		{"main.(*Tree).Walk", "main.(*Tree).Walk"},
		{"<alloc::vec::Vec<T> as Drop>::drop", "alloc::vec::Vec::drop"},
		{"<a::Grid as core::ops::Index<usize>>::index", "a::Grid::index"},
		{"<<a::Grid as b::Rows>::Iter as c::Next>::next", "a::Grid::Iter::next"},
		{"<a::Grid<f64>>::new", "a::Grid::new"},
		{"core::fmt::<impl core::fmt::Debug for u8>::fmt", "core::fmt::u8::fmt"},
		{"[unknown MPI call]", "[unknown MPI call]"},
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++)
		assert_made(function_brief_name(cases[i][0]), cases[i][1]);
}

TEST(every_binding_gives_the_standards_name)
{
	static const char *const names[] = {
		"MPI_Allreduce",	  "PMPI_Allreduce",	"PMPI_ALLREDUCE",
		"pmpi_allreduce_",	  "mpi_allreduce__",	"ompi_allreduce_f",
		"MPI_Allreduce_f08",	  "mpi_allreduce_f08_", "mpi_allreduce_f08ts_large_",
		"pmpir_allreduce_f08ts_", "PMPI_Allreduce_c",	"PMPI_Allreduce.part.0"};

	for (size_t i = 0; i < COUNT_OF(names); i++)
		assert_made(function_mpi_name(names[i]), "MPI_Allreduce");
	assert_made(function_mpi_name("MPI_FILE_WRITE_AT"), "MPI_File_write_at");
	assert_made(function_mpi_name("PMPIX_Comm_agree"), "MPIX_Comm_agree");
}

TEST(internal_functions_are_no_mpi_calls)
{
	static const char *const names[] = {"ompi_request_default_wait",
					    "MPIR_Allreduce",
					    "ompi_f",
					    "mpi_",
					    "mpi__f08",
					    "mpi_halo(int)",
					    "mpi_stuff::send",
					    "p",
					    ""};

	for (size_t i = 0; i < COUNT_OF(names); i++)
		assert_null(function_mpi_name(names[i]));
}

TEST(any_text_is_shortened_within_its_bounds)
{
	static const char *const pieces[] = {
		"operator", "<",    ">",     "(",  ")", " ", "::", "a",	   "[abi:",  "]",
		" const",   "mpi_", "ompi_", "_f", "p", "_", ".",  " as ", "<impl ", " for "};
	struct seed seed = {{1, 8, 3}};

	for (int round = 0; round < 20000; round++) {
		char text[128] = "", *end = text;

		for (int count = random_below(&seed, 10); count > 0; count--)
			end = stpcpy(end, pieces[random_below(&seed, COUNT_OF(pieces))]);

		AUTO_FREE char *name = alloc_string(text);
		AUTO_FREE char *brief = function_brief_name(name), *call = function_mpi_name(name);

		assert_true(strlen(brief) <= strlen(name));
		assert_true(!call || (strlen(call) > 4 && strlen(call) <= strlen(name)));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_brief_name_keeps_only_scopes_and_the_name),
		cmocka_unit_test(every_binding_gives_the_standards_name),
		cmocka_unit_test(internal_functions_are_no_mpi_calls),
		cmocka_unit_test(any_text_is_shortened_within_its_bounds),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
