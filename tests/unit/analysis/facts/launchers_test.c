#include "unit.h"

#include "analysis/facts/launchers.h"

static char *remedy(char *program, struct words arguments)
{
	char *text = launcher_remedy(launcher_of(&(struct profile_process){.program = program}),
				     &arguments);

	words_free(&arguments);
	return text;
}

TEST(whorl_goes_between_the_options_and_the_program)
{
	assert_made(remedy("srun", WORDS("srun", "-N2", "-p", "all", "--mpi=pmix", "-l", "lmp",
					 "-in", "my input")),
		    "srun -N2 -p all --mpi=pmix -l whorl run -o profiles/ -- lmp -in 'my input'");
	assert_made(remedy("orterun", WORDS("mpirun", "--mca", "btl", "tcp", "-np", "8", "./a")),
		    "mpirun --mca btl tcp -np 8 whorl run -o profiles/ -- ./a");
}

TEST(an_unknown_option_gets_a_pattern_and_no_guess)
{
	assert_made(remedy("srun", WORDS("/bin/srun", "--novel", "thing", "./a")),
		    "srun [options] whorl run -o profiles/ -- PROGRAM [arguments]");
	assert_made(remedy("srun", WORDS("srun", "-n")),
		    "srun [options] whorl run -o profiles/ -- PROGRAM [arguments]");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(whorl_goes_between_the_options_and_the_program),
		cmocka_unit_test(an_unknown_option_gets_a_pattern_and_no_guess),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
