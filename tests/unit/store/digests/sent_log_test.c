#include "store/digests/sent_log.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/tool.h"
#include "unit.h"

#define AUTO_SENT CLEANUP(sent_jobs_free) struct sent_jobs
#define JOB(id, started)                                                                           \
	(&(struct job_row){.raw_id = (char *)(id), .started_at = (char *)(started)})
#define MAY "2031-05-17T08:30:00Z"

static char store[32];
static int log_folder;
static struct error error;

static int make_store(void **state __attribute__((unused)))
{
	snprintf(store, sizeof(store), "/tmp/whorl-sent-XXXXXX");
	return !mkdtemp(store) || !sent_log_open(&log_folder, store, NULL, true, &error);
}

static int remove_store(void **state __attribute__((unused)))
{
	close(log_folder);
	return !tool_run(&(struct tool){(char *[]){"rm", "-r", store, NULL}}, &error);
}

static struct sent_jobs read_log(void)
{
	struct sent_jobs sent = {0};

	assert_true(sent_jobs_read(&sent, log_folder, "alice", &(job_filter_list){0}, &error));
	return sent;
}

static bool claim(const struct sent_jobs *sent, const struct job_row *job)
{
	AUTO_FREE char *line = sent_log_line(job);

	return sent_log_claim(log_folder, "alice", sent, line, &error);
}

TEST(of_two_senders_that_read_the_same_log_one_wins)
{
	AUTO_SENT first = read_log(), second = read_log();

	assert_true(claim(&first, JOB("7", MAY)));
	assert_false(claim(&second, JOB("7", MAY)));
	assert_int_equal(error.number, EEXIST);
}

TEST(a_released_number_is_not_used_again)
{
	AUTO_SENT first = read_log(), slow = read_log();

	assert_true(claim(&first, JOB("7", MAY)));
	assert_true(sent_log_release(log_folder, "alice", &first, &error));

	AUTO_SENT next = read_log();

	assert_false(sent_jobs_have(&next, JOB("7", MAY)));
	assert_true(claim(&next, JOB("7", MAY)));
	assert_false(claim(&slow, JOB("7", MAY)));
}

TEST(a_job_is_known_after_a_requeue_but_its_reused_id_is_not)
{
	AUTO_SENT before = read_log();

	assert_true(claim(&before, JOB("7\n1 8", MAY)));

	AUTO_SENT after = read_log();

	assert_true(sent_jobs_have(&after, JOB("7\n1 8", "2031-05-19T00:00:00Z")));
	assert_false(sent_jobs_have(&after, JOB("7\n1 8", "2031-09-01T00:00:00Z")));
	assert_false(sent_jobs_have(&after, JOB("7", MAY)));
}

TEST(a_damaged_log_stops_the_mail)
{
	AUTO_SENT before = read_log(), after = {0};

	assert_true(sent_log_claim(log_folder, "alice", &before, "not a job\n", &error));
	assert_false(sent_jobs_read(&after, log_folder, "alice", &(job_filter_list){0}, &error));
}

TEST(a_log_that_others_can_change_is_refused)
{
	int other;

	assert_int_equal(fchmod(log_folder, 0777), 0);
	assert_false(sent_log_open(&other, store, NULL, true, &error));
	assert_true(sent_log_open(&other, store, NULL, false, &error));
	assert_int_equal(other, -1);
}

#define IN_STORE(test) cmocka_unit_test_setup_teardown(test, make_store, remove_store)

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_STORE(of_two_senders_that_read_the_same_log_one_wins),
		IN_STORE(a_released_number_is_not_used_again),
		IN_STORE(a_job_is_known_after_a_requeue_but_its_reused_id_is_not),
		IN_STORE(a_damaged_log_stops_the_mail),
		IN_STORE(a_log_that_others_can_change_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
