#include "capture/symbols/demangle.h"

#include <string.h>

#include "base/alloc.h"
#include "capture/locations.h"
#include "unit.h"

struct spelling {
	const char *symbol, *name;
};

#define assert_spellings(dialect, ...)                                                             \
	do {                                                                                       \
		static const struct spelling rows[] = {__VA_ARGS__};                               \
		for (size_t i = 0; i < COUNT_OF(rows); i++)                                        \
			assert_made(demangle(rows[i].symbol, dialect), rows[i].name);              \
	} while (0)

TEST(cpp_names_have_no_return_type_or_parameters)
{
	assert_spellings(DIALECT_OTHER,
			 {"_ZN9LAMMPS_NS9PairLJCut7computeEii", "LAMMPS_NS::PairLJCut::compute"},
			 {"_ZNK6solver4GridIdE5relaxEd", "solver::Grid<double>::relax"},
			 {"_Z3maxIiET_S0_S0_", "max<int>"}, {"_Z4nameB5cxx11v", "name"},
			 {"_ZN1aD2Ev@@LIB_1.0", "a::~a"}, {"_Znot_mangled", "_Znot_mangled"});
}

TEST(clones_and_regions_go_by_their_function)
{
	assert_spellings(DIALECT_OTHER, {"f.cold", "f"}, {"f.part.0.isra.1", "f"},
			 {"f.constprop.3.cold", "f"}, {"f.lto_priv.0", "f"},
			 {"f.llvm.1234567", "f"}, {"f._omp_fn.2", "f"}, {"f.1._omp_fn.0", "f"},
			 {"_Z1fi._omp_fn.0", "f"}, {"f.omp_outlined", "f"},
			 {"_Z1fi.omp_outlined_debug__.4", "f"}, {"L_f_12__par_region0_2_0", "f"},
			 {"L__Z1fi_7__par_loop0_2_1", "f"}, {"f.DIR.OMP.PARALLEL.2.split", "f"},
			 {".omp_outlined..3", ".omp_outlined..3"},
			 {"std.partition", "std.partition"}, {"read@@GLIBC_2.2.5", "read"});
	assert_spellings(DIALECT_GO, {"main.cold", "main.cold"}, {"main.init.0", "main.init.0"},
			 {"runtime.goexit.abi0", "runtime.goexit"});
}

TEST(only_a_file_with_fortran_loses_trailing_underscores)
{
	assert_spellings(DIALECT_FORTRAN, {"dgemm_", "dgemm"}, {"MAIN__._omp_fn.0", "MAIN__"},
			 {"mod_mp_f_", "mod::f"}, {"L_f__12__par_region0_2_0", "f"},
			 {"inner.3", "inner"}, {"Member_", "Member_"});
	assert_spellings(DIALECT_OTHER, {"dgemm_", "dgemm_"}, {"mod_mp_f_", "mod_mp_f_"},
			 {"__my_mod_MOD_do_it._omp_fn.1", "my_mod::do_it"},
			 {"__INT_MOD_TWO", "__INT_MOD_TWO"}, {"_QMmodPf", "mod::f"},
			 {"_QPf..omp_par", "f"}, {"_QMmodFhostPinner", "inner"},
			 {"_QQmain", "MAIN__"}, {"_QUIT", "_QUIT"});
}

TEST(rust_names_have_no_hash)
{
	assert_spellings(DIALECT_OTHER,
			 {"_ZN4core3fmt5write17h0123456789abcdefE.llvm.77", "core::fmt::write"},
			 {"_ZN36_$LT$a..B$u20$as$u20$core..Clone$GT$5clone17h0123456789abcdefE",
			  "<a::B as core::Clone>::clone"},
			 {"_RNvCs15kBYyAo9fc_7mycrate7example", "mycrate::example"},
			 {"_RNCNvC1a1fs_0B3_", "a::f::{closure#1}"},
			 {"_RNvMC1aINtB2_4GriddKj3_E5relax", "a::Grid::relax"},
			 {"_RNvXC1aRSTdhENtB2_5Trait1f", "<&[(f64, u8)] as a::Trait>::f"},
			 {"_RINvC1a1fFUKCdEuDNtB2_1Tp4ItemhEL_E", "a::f"}, {"_RNvB_1f", "_RNvB_1f"},
			 {"_Reserved", "_Reserved"});
}

TEST(a_long_name_loses_its_template_arguments_and_keeps_its_end)
{
	char *arguments = alloc_string("");

	for (int i = 0; i < 200; i++) {
		AUTO_FREE char *before = arguments;

		arguments = alloc_printf("%s9Argument%d", before, i % 10);
	}

	AUTO_FREE char *symbol = alloc_printf("_ZN5OuterI5InnerI%sEElsEi", arguments);

	free(arguments);
	assert_made(demangle(symbol, DIALECT_OTHER), "Outer<Inner<> >::operator<<");
}

TEST(a_symbol_that_doubles_at_each_step_is_cut)
{
	char symbol[1024] = "_Z1fI1aIiiE";

	for (int i = 1; i < 36; i++) {
		char digit = (char)(i < 10 ? '0' + i : 'A' + i - 10);

		snprintf(symbol + strlen(symbol), 16, "S0_IS%c_S%c_E", digit, digit);
	}
	snprintf(symbol + strlen(symbol), 16, "Evv");

	AUTO_FREE char *name = demangle(symbol, DIALECT_OTHER);

	assert_memory_equal(name, "f<a<int, int>", strlen("f<a<int, int>"));
	assert_in_range(strlen(name), 1, MAX_CODE_NAME_BYTES);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(cpp_names_have_no_return_type_or_parameters),
		cmocka_unit_test(clones_and_regions_go_by_their_function),
		cmocka_unit_test(only_a_file_with_fortran_loses_trailing_underscores),
		cmocka_unit_test(rust_names_have_no_hash),
		cmocka_unit_test(a_long_name_loses_its_template_arguments_and_keeps_its_end),
		cmocka_unit_test(a_symbol_that_doubles_at_each_step_is_cut),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
