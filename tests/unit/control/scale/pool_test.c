/* The pool with real start and stop scripts, a fake clock, and a queue that the test makes up. */
#include "control/fake_context.h"

#include <signal.h>
#include <sys/wait.h>

#include "control/scale/pool.h"
#include "control/scale/unschedulable.h"

#define INTERVAL_S 10
#define POOL_TEST(name) cmocka_unit_test_setup_teardown(name, tree_create, close_pool)

static struct control_context context;
static struct control_state folder;
static struct scale_settings settings;
static struct worker_pool pool;

static void open_pool(const char *provider, int max_workers)
{
	AUTO_FREE char *config = alloc_printf(
		"queue: {type: work_queue, address: 1}\nprovider: {%s}\nmax_workers: %d", provider,
		max_workers);
	struct error error;

	context = fake_context();
	tree_write(config, "/pool.yaml");
	assert_true(scale_settings_read(&settings, tree_path("/pool.yaml"), &error) &&
		    state_open(&folder, tree_path("/state"), &error) &&
		    pool_open(&pool, &context, &settings, &folder, &error));
}

static int close_pool(void **state)
{
	array_each (worker, &pool.list.workers)
		if (worker->request.pid)
			kill(-worker->request.pid, SIGKILL);
	pool_close(&pool);
	while (wait(NULL) > 0)
		continue;
	state_close(&folder);
	scale_settings_free(&settings);
	close(context.log);
	return tree_destroy(state);
}

/* Waits for that many commands to exit, and lets the pool see each. */
static void finish_commands(int count)
{
	while (count--) {
		assert_int_equal(waitid(P_ALL, 0, &(siginfo_t){0}, WEXITED | WNOWAIT), 0);
		pool_advance(&pool);
	}
}

static void finish_all_commands(void)
{
	while (!waitid(P_ALL, 0, &(siginfo_t){0}, WEXITED | WNOWAIT))
		pool_advance(&pool);
}

/* After `pause_s`, the queue has that many long tasks waiting, and the oldest `joined` workers. */
static void cycle(double pause_s, double waiting, size_t joined)
{
	CLEANUP(snapshot_free) struct queue_snapshot snapshot = {0};

	fake_now_s += pause_s;
	snapshot_batch(&snapshot, "task", (struct resources){1, NAN});
	snapshot.forecast.batches.items[0].waiting = waiting;
	snapshot.forecast.batches.items[0].duration_s = 1e6;
	for (size_t i = 0; i < joined; i++)
		snapshot_worker(&snapshot, pool.list.workers.items[i].name, settings.bounds.worker);
	if (pool_reconcile(&pool, &snapshot, true)) {
		snapshot.forecast.bounds = settings.bounds;
		snapshot.forecast.startup_s = pool_startup_s(&pool);
		forecast_decide(&snapshot.forecast);
		pool_resize(&pool, &snapshot);
	}
	pool_advance(&pool);
}

TEST(slow_starts_run_together_count_as_starting_and_time_out)
{
	open_pool("type: commands, start: sleep 600, stop: 'true'", 9);
	cycle(0, 3, 0);
	cycle(INTERVAL_S, 3, 0);
	assert_int_equal(pool_count(&pool, WORKER_STARTING), 3);
	assert_int_equal(count_logged(&context, ACTION("add")), 1);

	fake_now_s = 1059;
	assert_between(pool_advance(&pool), 1060, 1060);
	assert_true(pool.failures == 0);
	fake_now_s = 1060;
	assert_true(isinf(pool_advance(&pool)));
	assert_int_equal(count_logged(&context, "did not finish within `command_timeout`"), 3);
	assert_int_equal(count_logged(&context, ACTION("back-off")), 1);
	/* The requests may have gone through. */
	assert_int_equal(pool_count(&pool, WORKER_STARTING), 3);
	assert_true(pool.failures == 3 && pool.started == 0);
}

TEST(starts_beyond_the_limit_follow_without_another_cycle)
{
	open_pool("type: commands, start: 'true', stop: 'true'", 40);
	cycle(0, 100, 0);
	assert_int_equal(pool.list.workers.count, MOST_REQUESTS);
	finish_all_commands();
	assert_true(pool.list.workers.count == 40 && pool.started == 40);
}

TEST(a_failing_provider_is_tried_once_after_each_longer_pause)
{
	open_pool("type: commands, start: 'false', stop: 'true'", 9);
	cycle(0, 4, 0);
	finish_all_commands();
	for (int attempt = 1; attempt < 8; attempt++) {
		double failures = pool.failures;

		cycle(fmin(INTERVAL_S << attempt, 600) - 1, 4, 0);
		assert_int_equal(pool.list.workers.count, 0);
		cycle(1, 4, 0);
		finish_all_commands();
		assert_true(pool.failures == failures + 1);
	}
}

TEST(a_worker_that_never_joins_is_stopped_after_the_start_timeout)
{
	open_pool("type: commands, start: 'true', stop: touch stopped", 1);
	cycle(0, 1, 0);
	finish_all_commands();
	cycle(3599, 1, 0);
	finish_all_commands();
	assert_int_not_equal(access(tree_path("/stopped"), F_OK), 0);
	cycle(2, 1, 0);
	finish_all_commands();
	assert_int_equal(access(tree_path("/stopped"), F_OK), 0);
	assert_int_equal(count_logged(&context, "it never became ready"), 1);
	assert_int_equal(pool.list.workers.count, 0);
}

TEST(a_slow_stop_is_sent_once_and_holds_up_no_start)
{
	open_pool("type: commands, start: 'true', stop: sleep 600", 2);
	cycle(0, 1, 0);
	finish_all_commands();
	cycle(25, 0, 1);
	assert_between(pool_startup_s(&pool), 19.99, 20.01);
	cycle(INTERVAL_S, 0, 1);

	pid_t stop = pool.list.workers.items[0].request.pid;

	cycle(INTERVAL_S, 1, 1);
	finish_commands(1);
	assert_true(stop && pool.list.workers.items[0].request.pid == stop);
	assert_true(pool.started == 2 && pool.drained == 0);
}

static text_list list_nothing(const struct provider *provider)
{
	(void)provider;
	return text_list_of(NAME_LIST("sh", "-c", "until [ -e listed ]; do sleep 0.01; done"));
}

static bool read_nothing(const struct provider *provider __attribute__((unused)),
			 char *output __attribute__((unused)),
			 struct worker_listing *listing __attribute__((unused)),
			 struct error *error __attribute__((unused)))
{
	return true;
}

/* Gives the provider a listing that is always empty, and ends once there is a file `listed`. */
static void add_listing(void)
{
	static struct provider_kind kind;

	kind = *pool.provider.kind;
	kind.list_command = list_nothing;
	kind.read_listing = read_nothing;
	pool.provider.kind = &kind;
}

TEST(a_start_that_an_earlier_run_left_running_is_neither_forgotten_nor_stopped)
{
	open_pool("type: commands, start: 'true', stop: 'true'", 1);
	cycle(0, 1, 0);
	pool_close(&pool);
	wait(NULL);
	assert_true(pool_open(&pool, &context, &settings, &folder, &(struct error){0}));
	add_listing();
	tree_write("", "/listed");
	for (int i = 0; i < 5; i++) {
		cycle(INTERVAL_S, i < 2, 0);
		finish_all_commands();
	}
	assert_true(pool_count(&pool, WORKER_STARTING) == 1 && !pool.started && !pool.drained);

	cycle(2 * INTERVAL_S, 1, 0);
	finish_all_commands();
	assert_int_equal(pool.list.workers.count, 0);
}

TEST(a_listing_says_nothing_of_a_worker_whose_start_ended_after_it_began)
{
	open_pool(
		"type: commands, start: 'until [ -e started ]; do sleep 0.01; done', stop: 'true'",
		1);
	add_listing();
	cycle(0, 1, 0);
	cycle(INTERVAL_S, 1, 0);
	tree_write("", "/started");
	finish_commands(1);
	tree_write("", "/listed");
	finish_commands(1);
	assert_int_equal(pool_count(&pool, WORKER_STARTING), 1);

	cycle(INTERVAL_S, 1, 0);
	finish_all_commands();
	assert_int_equal(count_logged(&context, "it ended before it was ready"), 1);
	assert_int_equal(pool.list.workers.count, 0);
}

static double count_unschedulable(struct unschedulable_tasks *history, double pause_s)
{
	CLEANUP(snapshot_free) struct queue_snapshot snapshot = {0};

	fake_now_s += pause_s;
	snapshot_batch(&snapshot, "cuda", (struct resources){1, NAN});
	snapshot_worker(&snapshot, "idle", (struct resources){1, NAN});
	snapshot.forecast.batches.items[0].waiting = 5;
	snapshot.forecast.workers.items[0].is_own = true;
	unschedulable_exclude(history, &context, 3600, &snapshot);
	return snapshot.unschedulable;
}

TEST(tasks_that_an_idle_worker_does_not_get_are_left_out_until_the_retry)
{
	CLEANUP(unschedulable_free) struct unschedulable_tasks history = {0};

	open_pool("type: local", 1);
	for (int i = 0; i < 12; i++)
		assert_true(count_unschedulable(&history, INTERVAL_S) == 0);
	assert_true(count_unschedulable(&history, INTERVAL_S) == 5);
	assert_true(count_unschedulable(&history, 3599) == 5);
	assert_true(count_unschedulable(&history, 2) == 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		POOL_TEST(slow_starts_run_together_count_as_starting_and_time_out),
		POOL_TEST(starts_beyond_the_limit_follow_without_another_cycle),
		POOL_TEST(a_failing_provider_is_tried_once_after_each_longer_pause),
		POOL_TEST(a_worker_that_never_joins_is_stopped_after_the_start_timeout),
		POOL_TEST(a_slow_stop_is_sent_once_and_holds_up_no_start),
		POOL_TEST(
			a_start_that_an_earlier_run_left_running_is_neither_forgotten_nor_stopped),
		POOL_TEST(a_listing_says_nothing_of_a_worker_whose_start_ended_after_it_began),
		POOL_TEST(tasks_that_an_idle_worker_does_not_get_are_left_out_until_the_retry),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
