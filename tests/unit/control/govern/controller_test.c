/* The sensor and the controller, on a model of a one-thread server under the kernel's quota. */
#include "unit.h"

#include "control/govern/sensor.h"

#define PERIOD_S 0.1
#define TICK_S 0.25
#define BURST_CHECKS 5
#define MOST_PENDING 65536

struct server {
	struct container_config settings;
	struct sensor sensor;
	struct controller controller;
	struct served served;
	struct cpu_reading cpu;
	struct seed seed;
	double request_s, now_s, quota, runtime_s, left_s;
	double most_granted;
	unsigned burst_checks;
	double arrivals[MOST_PENDING];
	double next_arrival_s, next_period_s, next_tick_s;
	double answers, late, core_s, greatest_rise;
};

static struct server server;

static void start(double goal_s, double request_s)
{
	server = (struct server){.settings = {.protocol = PROTOCOL_UNSTATED,
					      .response_time = goal_s,
					      .percentile = 0.95},
				 .controller = {0.01, 4},
				 .seed = {{7}},
				 .request_s = request_s,
				 .left_s = request_s,
				 .quota = 1,
				 .most_granted = INFINITY,
				 .now_s = 1,
				 .next_arrival_s = 1,
				 .next_period_s = 1,
				 .next_tick_s = 1.01};
}

static void tick(void)
{
	struct sensor_reading reading = {server.now_s, server.cpu, &server.served, false, true};
	struct control_sample sample;
	double before = server.controller.wanted_cores;

	if (!sensor_update(&server.sensor, &server.settings, &reading, &sample))
		return;
	controller_step(&server.controller, &sample, server.quota);
	server.quota = fmin(server.controller.wanted_cores, server.most_granted);
	if (before)
		server.greatest_rise =
			fmax(server.greatest_rise,
			     (server.controller.wanted_cores - before) / fmax(before, 1));
}

static void check_burst(void)
{
	double elapsed_s =
		fmax(server.now_s - server.sensor.last.time_s, server.settings.response_time);

	if (server.burst_checks++ % BURST_CHECKS == 0 ||
	    controller_is_overrun(&server.controller,
				  server.served.begun - server.sensor.served.begun, elapsed_s,
				  server.quota))
		tick();
}

static void work_until(double end_s)
{
	struct served *served = &server.served;

	server.core_s += server.quota * (end_s - server.now_s);
	while (served->begun != served->answered && server.runtime_s > 0 && server.now_s < end_s) {
		double slice_s = fmin(fmin(server.left_s, server.runtime_s), end_s - server.now_s);

		server.now_s = slice_s == end_s - server.now_s ? end_s : server.now_s + slice_s;
		server.cpu.used_s += slice_s;
		server.runtime_s -= slice_s;
		server.cpu.throttled_periods_s += server.runtime_s > 0 ? 0 : PERIOD_S;
		if ((server.left_s -= slice_s) > 0)
			continue;

		double response_s = server.now_s - server.arrivals[served->answered % MOST_PENDING];

		served_add_answer(served, response_s);
		server.answers++;
		server.late += response_s > server.settings.response_time;
		server.left_s = server.request_s;
	}
	server.now_s = end_s;
}

/* `load` is in cores. */
static void play(double load, double duration_s)
{
	server.answers = server.late = server.core_s = 0;
	for (double end_s = server.now_s + duration_s; server.now_s < end_s;) {
		work_until(fmin(fmin(server.next_arrival_s, server.next_period_s),
				server.next_tick_s));
		if (server.now_s == server.next_arrival_s) {
			server.arrivals[server.served.begun++ % MOST_PENDING] = server.now_s;
			server.next_arrival_s -=
				log(erand48(server.seed.state)) * server.request_s / load;
		} else if (server.now_s == server.next_period_s) {
			server.runtime_s = server.quota * PERIOD_S;
			server.next_period_s += PERIOD_S;
		} else {
			check_burst();
			server.next_tick_s += TICK_S / BURST_CHECKS;
		}
	}
}

TEST(goals_from_5_ms_to_5_s_are_kept_with_the_same_gains)
{
	static const double loads[] = {0.1, 0.5, 0.2};

	for (int power = 0; power < 4; power++) {
		double goal_s = 0.005 * pow(10, power), duration_s = fmax(200 * goal_s, 30);

		start(goal_s, goal_s / 20);
		for (size_t i = 0; i < COUNT_OF(loads); i++) {
			play(loads[i], duration_s);
			assert_between(server.late / server.answers, 0, 0.05);
			assert_between(server.core_s / duration_s, loads[i], 1.6 * loads[i] + 0.25);
		}
	}
}

TEST(a_time_without_the_quota_that_it_wants_leaves_no_debt)
{
	start(0.05, 0.002);
	play(0.3, 30);

	double usual_core_s = server.core_s, integral = server.controller.integral;

	server.most_granted = 0.2;
	play(0.3, 30);
	assert_between(server.controller.integral, -INFINITY, integral + 0.5);
	server.most_granted = INFINITY;
	play(0.3, 10);
	play(0.3, 30);
	assert_between(server.core_s, 0, 1.2 * usual_core_s);
	assert_between(server.late / server.answers, 0, 0.05);
}

TEST(a_goal_that_no_quota_can_keep_takes_no_more_of_it)
{
	start(0.001, 0.002);
	play(0.2, 120);
	assert_true(server.late == server.answers);
	assert_between(server.core_s / 120, 0.2, 0.8);
}

TEST(the_quota_moves_at_a_limited_rate)
{
	start(0.05, 0.002);
	play(0.02, 10);
	play(8, 2);
	assert_between(server.greatest_rise, 0.9, 1.0001);

	struct controller controller = {0.01, 4, .wanted_cores = 4};

	controller_step(&controller, &(struct control_sample){TICK_S, .goal_s = NAN, .ratio = NAN},
			4);
	assert_between(controller.wanted_cores, 1.99, 2.01);
}

TEST(a_deadline_is_kept_by_a_job_that_needs_more_than_was_thought)
{
	struct controller controller = {0.01, 4};
	double used_s = 0, now_s = 0, highest = 0;

	while (used_s < 33) {
		struct control_sample sample = {TICK_S, controller.wanted_cores,
						.throttled_share = 1};

		controller_pace(&controller, &sample, 30 - used_s, 90 - now_s);
		highest = used_s < 29 ? fmax(highest, controller.wanted_cores) : highest;
		used_s += controller.wanted_cores * TICK_S;
		now_s += TICK_S;
	}
	assert_between(highest, 0.33, 0.34);
	assert_between(now_s, 90, 100);
}

TEST(percentiles_are_within_a_bucket_of_the_truth)
{
	struct seed seed = {{3}};

	for (int trial = 0; trial < 200; trial++) {
		double scale_s = 1e-4 * pow(10, 6 * erand48(seed.state)), times[501];
		struct served served = {0};
		struct response_histogram responses;

		for (size_t i = 0; i < COUNT_OF(times); i++)
			served_add_answer(&served,
					  times[i] = scale_s * (1 + 3 * erand48(seed.state)));
		for (int i = 0; i < RESPONSE_BUCKETS; i++)
			responses.counts[i] = served.buckets[i];
		qsort(times, COUNT_OF(times), sizeof(*times), compare_doubles);
		assert_between(responses_percentile(&responses, 0.5) / times[250], 0.96, 1.04);
		assert_between(responses_percentile(&responses, 0.95) / times[475], 0.9, 1.1);
	}
	assert_true(isnan(responses_percentile(&(struct response_histogram){0}, 0.5)));
	assert_int_equal(response_bucket(UINT64_MAX), RESPONSE_BUCKETS - 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(goals_from_5_ms_to_5_s_are_kept_with_the_same_gains),
		cmocka_unit_test(a_time_without_the_quota_that_it_wants_leaves_no_debt),
		cmocka_unit_test(a_goal_that_no_quota_can_keep_takes_no_more_of_it),
		cmocka_unit_test(the_quota_moves_at_a_limited_rate),
		cmocka_unit_test(a_deadline_is_kept_by_a_job_that_needs_more_than_was_thought),
		cmocka_unit_test(percentiles_are_within_a_bucket_of_the_truth),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
