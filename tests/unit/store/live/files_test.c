#include "unit.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "analysis/analysis.h"
#include "base/file.h"
#include "base/text.h"
#include "store/live/answer.h"
#include "store/live/answering.h"
#include "store/live/running_summary.h"

static int enter_scratch(void **folder)
{
	*folder = alloc_string("/tmp/whorl-test-XXXXXX");
	return !mkdtemp(*folder) || chdir(*folder);
}

/* It fails if a test has left a file. */
static int leave_scratch(void **folder)
{
	AUTO_FREE char *path = *folder;

	return chdir("/") || rmdir(path);
}

static void touch(const char *path)
{
	assert_true(file_replace(path, ""));
}

TEST(a_summary_is_running_until_its_own_profile_replaces_it)
{
	CLEANUP(libraries_free) struct libraries libraries = {0};
	struct error error;
	double expires_s, soon_s = time(NULL) + 100;

	assert_true(libraries_load(&libraries, &error));

	AUTO_FINGERPRINT struct fingerprint *fingerprint =
		analysis_load(FIXTURES "/formats/version-3.n1.whorl", &libraries, &error);
	AUTO_FREE char *text = running_summary_text(fingerprint, soon_s);

	assert_true(file_replace("summary", text));

	CLEANUP(summary_free)
	struct run_summary *running = running_summary_read("summary", &expires_s);
	CLEANUP(summary_free) struct run_summary *finished = summary_of(fingerprint, true);

	assert_string_equal(running->row.state, "running");
	assert_between(running->usage->cpu_s / finished->usage->cpu_s, 0.9999, 1.0001);
	assert_int_equal(expires_s, soon_s);
	assert_true(running_summary_is_replaced(running, finished));
	assert_false(running_summary_is_replaced(running, running));
	assert_false(running_summary_is_replaced(finished, running));
	text_set(&finished->row.user, "another");
	assert_false(running_summary_is_replaced(running, finished));
	text_set(&finished->row.user, running->row.user);
	text_set(&finished->row.started_at, "2000-01-01T00:00:00Z");
	assert_false(running_summary_is_replaced(running, finished));

	assert_int_equal(symlink("summary", "link") || mkfifo("pipe", 0600), 0);
	assert_null(running_summary_read("link", &expires_s));
	assert_null(running_summary_read("pipe", &expires_s));
	assert_int_equal(truncate("summary", strlen(text) / 2), 0);
	assert_null(running_summary_read("summary", &expires_s));
	assert_int_equal(unlink("summary") || unlink("link") || unlink("pipe"), 0);
}

TEST(summaries_back_off_with_age_nodes_and_cost)
{
	assert_int_equal(answering_summary_interval_s(5, 1, 0), 10);
	assert_int_equal(answering_summary_interval_s(600, 1, 0), 300);
	assert_int_equal(answering_summary_interval_s(5, 1000, 0), 100);
	assert_int_equal(answering_summary_interval_s(5, 1, 0.5), 500);
	assert_int_equal(answering_summary_interval_s(86400, 1000, 2), 900);
}

TEST(an_answer_expands_only_into_the_room_that_it_is_given)
{
	AUTO_CLOSE int plain = memfd_create("plain", 0), packed = memfd_create("packed", 0),
		       copy = memfd_create("copy", 0);
	struct answer_header header;
	int64_t size = 1 << 20;

	assert_int_equal(ftruncate(plain, size), 0);
	assert_true(
		answer_write_header(packed, (struct answer_header){7, 20, ANSWER_HAS_SNAPSHOT}));
	assert_true(answer_compress(plain, packed));

	off_t packed_size = lseek(packed, 0, SEEK_CUR);

	for (int trial = 0; trial < 3; trial++) {
		int64_t room = size - (trial == 1);

		assert_int_equal(ftruncate(packed, packed_size >> (trial == 2)), 0);
		lseek(packed, 0, SEEK_SET);
		assert_true(answer_read_header(packed, &header));
		assert_int_equal(header.request, 7);
		assert_int_equal(answer_expand(packed, copy, &room), !trial);
		assert_true(room >= 0);
	}
}

TEST(only_well_formed_names_are_members)
{
	static const char *const wrong[] = {
		"running",	    ".running",		"7.0.n1.running",      "7.0.n1.0-5.whorl",
		"7.0.n1.x.running", "..n1.0-5.running", "7.0.n1.0-5.6.running"};
	struct live_member member;

	for (size_t i = 0; i < COUNT_OF(wrong); i++) {
		assert_false(live_member_parse(&member, wrong[i], RUNNING_EXTENSION));
		live_member_free(&member);
	}
	assert_true(live_member_parse(&member, "/a.b/7.batch.n-1.2-55.running", RUNNING_EXTENSION));
	assert_string_equal(member.step, "batch");
	assert_string_equal(member.node, "n-1");
	assert_made(live_folder_path("/a.b/x", &member, 9), "/a.b/.whorl-live-7.2.9");
	live_member_free(&member);
}

TEST(the_last_recording_removes_the_jobs_folder)
{
	static const char *const nodes[] = {"n1", "n2"};
	AUTO_FREE char *folder = alloc_printf(".whorl-live-7.0.%u", geteuid());
	AUTO_FREE char *request = alloc_printf("%s/" LIVE_REQUEST, folder);

	assert_int_equal(mkdir(folder, 0700), 0);
	touch(request);
	for (size_t i = 0; i < COUNT_OF(nodes); i++) {
		AUTO_FREE char *profile = alloc_printf("%s/7.0.%s.whorl", (char *)*state, nodes[i]);
		AUTO_FREE char *member =
			alloc_printf("%s/7.0.%s.0-%d" MEMBER_EXTENSION, folder, nodes[i], getpid());

		assert_true(live_files_note(nodes[i], profile, 0));

		AUTO_FREE char *summary = live_files_noted(nodes[i]);

		touch(summary);
		touch(member);
	}
	live_files_remove("n1");
	assert_int_equal(access(request, F_OK), 0);
	live_files_remove("n2");
	assert_false(file_is_folder(folder));
}

TEST(a_folder_that_others_could_use_is_refused)
{
	assert_int_equal(mkdir("folder", 0700) || symlink("folder", "link"), 0);

	AUTO_CLOSE int own = live_folder_open("folder", geteuid());

	assert_true(own >= 0);
	assert_int_equal(live_folder_open("folder", geteuid() + 1), -1);
	assert_int_equal(live_folder_open("link", geteuid()), -1);
	assert_int_equal(chmod("folder", 0770), 0);
	assert_int_equal(live_folder_open("folder", geteuid()), -1);
	assert_int_equal(unlink("link") || rmdir("folder"), 0);
}

#define IN_SCRATCH(test) cmocka_unit_test_setup_teardown(test, enter_scratch, leave_scratch)

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_SCRATCH(a_summary_is_running_until_its_own_profile_replaces_it),
		cmocka_unit_test(summaries_back_off_with_age_nodes_and_cost),
		cmocka_unit_test(an_answer_expands_only_into_the_room_that_it_is_given),
		cmocka_unit_test(only_well_formed_names_are_members),
		IN_SCRATCH(the_last_recording_removes_the_jobs_folder),
		IN_SCRATCH(a_folder_that_others_could_use_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
