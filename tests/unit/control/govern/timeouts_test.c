/* The governor's pauses and retries, on a fake clock. No cgroup is changed. */
#include "control/fake_context.h"

#include "base/text.h"
#include "control/colocate/job_queue.h"
#include "control/govern/supervisor.h"

#define GOVERNOR_TEST(name) cmocka_unit_test_setup_teardown(name, tree_create, close_governor)
#define MISSING_CGROUP "/whorl-test-no-such-cgroup"

static struct control_context context;
static struct control_state folder;
static struct undo_log undo;
static struct job_queue queue;
static struct govern_settings *settings;

static void open_governor(const char *config, bool is_dry_run)
{
	struct error error;

	context = fake_context();
	folder = (struct control_state){0};
	tree_write(config, "/node.yaml");
	settings = govern_settings_read(tree_path("/node.yaml"), &error);
	assert_non_null(settings);
	assert_true((is_dry_run || state_open(&folder, tree_path("/state"), &error)) &&
		    undo_open(&undo, &context, &folder, &error) &&
		    job_queue_open(&queue, &undo, root, &error));
	job_queue_configure(&queue, &settings->best_effort);
}

static int close_governor(void **state)
{
	job_queue_close(&queue);
	undo_close(&undo, &(struct error){0});
	state_close(&folder);
	govern_settings_free(settings);
	close(context.log);
	return tree_destroy(state);
}

static void tick_queue(double pause_s, const char *violator)
{
	fake_now_s += pause_s;
	job_queue_tick(&queue, &(struct foreground){.capacity_cores = 4,
						    .violator = violator,
						    .has_new_violation = violator});
}

TEST(a_missing_container_is_sought_less_and_less_often)
{
	static const double pauses_s[] = {0.25, 0.5, 1, 2, 4, 4};
	struct governed_node node = {.undo = &undo};
	double pause_s;

	open_governor("containers: {cgroup: " MISSING_CGROUP "}", true);
	supervisor_configure(&node, &settings->node);
	for (size_t i = 0; i < COUNT_OF(pauses_s); i++) {
		double due_s = fake_now_s + pauses_s[i];

		while (fake_now_s < due_s) {
			assert_true(supervisor_tick(&node, &settings->node, &pause_s));
			assert_between(node.containers.items[0]->next_scan_s, due_s, due_s);
			fake_now_s += pause_s;
		}
	}
	assert_int_equal(count_logged(&context, ACTION("wait")), 1);
	supervisor_close(&node);
}

TEST(throttling_eases_after_a_calm_second_and_after_two_following_a_relapse)
{
	open_governor("best_effort: [{name: a, run: 'true'}]", true);
	tick_queue(0, NULL);
	for (int calm_s = 1; calm_s <= 2; calm_s++) {
		tick_queue(0.25, "web");
		assert_int_equal(count_logged(&context, ACTION("throttle")), calm_s);
		tick_queue(calm_s - 0.25, NULL);
		assert_int_equal(count_logged(&context, ACTION("ease")), calm_s - 1);
		tick_queue(0.25, NULL);
		assert_int_equal(count_logged(&context, ACTION("ease")), calm_s);
	}
}

TEST(a_job_that_cannot_start_is_retried_every_ten_seconds)
{
	open_governor("best_effort: [{name: a, run: 'true'}]", false);
	text_set(&settings->best_effort.parent_cgroup, MISSING_CGROUP);
	tick_queue(0, NULL);
	tick_queue(9.75, NULL);
	assert_int_equal(count_logged(&context, "it cannot start"), 1);
	tick_queue(0.25, NULL);
	assert_int_equal(count_logged(&context, "it cannot start"), 2);
}

TEST(a_trial_without_a_profile_keeps_a_fingerprint_that_a_reload_gave)
{
	open_governor("best_effort: [{name: a, run: 'true'}]", false);

	struct best_effort_job job = {&undo, "a", UNKNOWN_JOB_DEMAND, .cgroup.path = MISSING_CGROUP,
				      .trial_end_s = fake_now_s + 5};

	job.demand.memory_share = 0.9;
	job.demand.is_memory_bound = true;
	best_effort_job_advance_trial(&job, fake_now_s + 4.75);
	assert_int_equal(count_logged(&context, ACTION("judge")), 0);
	best_effort_job_advance_trial(&job, fake_now_s + 5);
	assert_int_equal(count_logged(&context, ACTION("judge")), 1);
	assert_true(job.demand.is_memory_bound && !job.trial_end_s);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		GOVERNOR_TEST(a_missing_container_is_sought_less_and_less_often),
		GOVERNOR_TEST(
			throttling_eases_after_a_calm_second_and_after_two_following_a_relapse),
		GOVERNOR_TEST(a_job_that_cannot_start_is_retried_every_ten_seconds),
		GOVERNOR_TEST(a_trial_without_a_profile_keeps_a_fingerprint_that_a_reload_gave),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
