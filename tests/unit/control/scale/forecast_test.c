#include "unit.h"

#include <math.h>

#include "control/scale/forecast.h"

#define AUTO_FORECAST CLEANUP(forecast_free) struct forecast

static struct forecast pool_of(size_t workers, double cores)
{
	struct forecast forecast = {{{cores, NAN}, {NAN, NAN}, 0, 1000}, .startup_s = 60};

	while (workers--)
		array_push(&forecast.workers, {{cores, NAN}, .is_own = true});
	return forecast;
}

static struct task_batch *queue(struct forecast *forecast, double count, double duration_s)
{
	return array_push(&forecast->batches, {count, {1, NAN}, {NAN, NAN}, duration_s});
}

static size_t decide(struct forecast *forecast)
{
	forecast_decide(forecast);
	return forecast->to_add;
}

static size_t count_leavers(struct forecast *forecast)
{
	size_t count = 0;

	forecast_decide(forecast);
	array_each (worker, &forecast->workers)
		count += worker->should_leave;
	return count;
}

TEST(only_what_will_still_wait_gets_workers)
{
	AUTO_FORECAST forecast = pool_of(2, 4);
	struct task_batch *batch = queue(&forecast, 24, 25);

	assert_int_equal(decide(&forecast), 0);
	batch->duration_s = 100;
	assert_int_equal(decide(&forecast), 4);
	batch->requested.cores = 3;
	assert_int_equal(decide(&forecast), 22);
	batch->requested.cores = 5;
	assert_int_equal(decide(&forecast), 0);
	assert_true(forecast.too_large == 24);
}

TEST(workers_that_are_starting_count_even_when_they_are_late)
{
	AUTO_FORECAST forecast = pool_of(5, 1);

	queue(&forecast, 6, 100);
	array_each (worker, &forecast.workers)
		worker->ready_in_s = 20 * (worker - forecast.workers.items + 1);
	assert_int_equal(decide(&forecast), 1);
}

TEST(short_tasks_get_no_more_workers_than_they_can_keep_busy)
{
	AUTO_FORECAST forecast = pool_of(0, 1);

	queue(&forecast, 600, 1);
	assert_int_equal(decide(&forecast), 10);
}

TEST(real_use_decides_how_many_fit)
{
	AUTO_FORECAST forecast = pool_of(0, 1);
	struct task_batch *batch = queue(&forecast, 500, 100);

	forecast.bounds.capacity = (struct resources){4, 64e9};
	assert_int_equal(decide(&forecast), 4);
	batch->used = (struct resources){0.1, 1e9};
	assert_int_equal(decide(&forecast), 40);
	batch->used.memory_bytes = 4e9;
	assert_int_equal(decide(&forecast), 16);
}

TEST(an_idle_worker_leaves_at_the_second_look_but_not_below_the_least)
{
	AUTO_FORECAST forecast = pool_of(5, 1);

	queue(&forecast, 0, 10);
	array_push(&forecast.running, {0, 4, 9});
	forecast.workers.items[3].is_own = false;
	forecast.bounds.fewest = 2;
	assert_int_equal(count_leavers(&forecast), 0);
	assert_int_equal(count_leavers(&forecast), 2);
	assert_true(forecast.workers.items[1].should_leave &&
		    forecast.workers.items[2].should_leave);
}

TEST(a_task_that_fits_nowhere_hides_no_worker)
{
	AUTO_FORECAST forecast = pool_of(100, 1);

	queue(&forecast, 1, 100)->requested.cores = 64;
	for (int name = 0; name < 100; name++)
		queue(&forecast, 1, 100);
	assert_int_equal(decide(&forecast), 0);
	assert_true(forecast.remaining == 1);
}

static struct forecast any_pool(struct seed *seed)
{
	struct forecast forecast = pool_of(random_below(seed, 12), 1 + random_below(seed, 4));

	forecast.bounds.fewest = random_below(seed, 4);
	forecast.bounds.most = forecast.bounds.fewest + random_below(seed, 20);
	for (size_t i = 1 + random_below(seed, 20); i--;)
		*queue(&forecast, 0, 0) = (struct task_batch){
			random_below(seed, 2) * random_below(seed, 9),
			{1 + random_below(seed, 4), NAN},
			{NAN, NAN},
			random_below(seed, 5) ? 200 * erand48(seed->state) : NAN};
	array_each (worker, &forecast.workers) {
		*worker = (struct forecast_worker){worker->size, 0, random_below(seed, 5),
						   !random_below(seed, 6), .idle_cycles = 5};
		if (random_below(seed, 2))
			array_push(&forecast.running,
				   {random_below(seed, forecast.batches.count),
				    worker - forecast.workers.items, 300 * erand48(seed->state)});
	}
	return forecast;
}

TEST(no_busy_or_foreign_worker_leaves_and_the_bounds_hold)
{
	struct seed seed = {{9}};

	for (int trial = 0; trial < 5000; trial++) {
		AUTO_FORECAST forecast = any_pool(&seed);
		size_t leavers = count_leavers(&forecast), own = 0, staying = 0;

		array_each (task, &forecast.running)
			assert_false(forecast.workers.items[task->worker].should_leave);
		array_each (worker, &forecast.workers) {
			assert_true(worker->is_own || !worker->should_leave);
			own += worker->is_own;
			staying += worker->is_own && !worker->is_leaving && !worker->should_leave;
		}
		assert_false(leavers && (forecast.to_add || staying < forecast.bounds.fewest));
		assert_true(!forecast.to_add || own + forecast.to_add <= forecast.bounds.most);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_what_will_still_wait_gets_workers),
		cmocka_unit_test(workers_that_are_starting_count_even_when_they_are_late),
		cmocka_unit_test(short_tasks_get_no_more_workers_than_they_can_keep_busy),
		cmocka_unit_test(real_use_decides_how_many_fit),
		cmocka_unit_test(an_idle_worker_leaves_at_the_second_look_but_not_below_the_least),
		cmocka_unit_test(a_task_that_fits_nowhere_hides_no_worker),
		cmocka_unit_test(no_busy_or_foreign_worker_leaves_and_the_bounds_hold),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
