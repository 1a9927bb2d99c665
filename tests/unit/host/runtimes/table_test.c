#include "unit.h"

#include <string.h>

#include "host/runtimes/table.h"

TEST(every_choice_of_the_site_file_can_launch_a_job)
{
	for (int i = 0; i < LAUNCHABLE_RUNTIME_COUNT; i++) {
		const struct runtime *runtime =
			runtime_to_launch(launchable_runtime_names[i], &(struct error){0});

		assert_true(runtime && runtime->program);
		assert_true(!runtime->suffix || runtime->write_conversion);
	}
}

TEST(any_other_runtime_is_refused_with_the_choices)
{
	struct error error;

	assert_null(runtime_to_launch("docker", &error));
	assert_non_null(strstr(error.cause, "cannot launch"));
	assert_null(runtime_to_launch("lxc", &error));
	assert_non_null(strstr(error.cause, "'lxc' is not a container runtime"));
	assert_non_null(strstr(error.remedy, "apptainer singularity charliecloud podman."));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_choice_of_the_site_file_can_launch_a_job),
		cmocka_unit_test(any_other_runtime_is_refused_with_the_choices),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
