#include "unit.h"

#include "host/runtimes/table.h"

TEST(every_choice_of_the_site_file_can_launch_a_job)
{
	for (int i = 0; i < LAUNCHABLE_RUNTIME_COUNT; i++) {
		const struct runtime *runtime = runtime_to_launch(i);

		assert_string_equal(runtime->name, launchable_runtime_names[i]);
		assert_true(runtime->program && runtime->write_start);
		assert_true(!runtime->suffix || runtime->write_conversion);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_choice_of_the_site_file_can_launch_a_job),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
