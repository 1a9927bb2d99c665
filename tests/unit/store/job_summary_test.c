#include "store/job_summary.h"

#include <fcntl.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "base/file.h"
#include "unit.h"

#define NODES 70

static char *profile_of(const char *folder, int node)
{
	return alloc_printf("%s/7.0.n%d.whorl", folder, node);
}

TEST(a_large_job_is_left_without_opening_its_profiles)
{
	char folder[] = "/tmp/whorl-test-XXXXXX", events[4096];
	AUTO_CLOSE int watcher = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);

	assert_non_null(mkdtemp(folder));
	for (int node = 0; node < NODES; node++) {
		AUTO_FREE char *path = profile_of(folder, node);

		assert_true(file_replace(path, "no profile"));
		assert_true(node || inotify_add_watch(watcher, path, IN_OPEN) >= 0);
	}
	job_summary_store(&(struct ended_script){FIXTURES "/formats/version-3.n1.whorl", folder,
						 .job_id = "7"});
	assert_int_equal(read(watcher, events, sizeof(events)), -1);
	for (int node = 0; node < NODES; node++) {
		AUTO_FREE char *path = profile_of(folder, node);

		unlink(path);
	}
	assert_int_equal(rmdir(folder), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_large_job_is_left_without_opening_its_profiles),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
