#include "capture/job/wakers.h"

#include "unit.h"

#define THREADS 8

TEST(each_wait_goes_to_the_thread_that_ended_it_in_whichever_way)
{
	AUTO_FREE struct job *job = alloc_zeroed(1, sizeof(*job));
	struct job_thread *waiter = NULL;
	struct record record = {0};
	uint16_t turn = 0;

	job->threads = MAP_OF(struct job_thread, key);
	job->wakers.unsaved = MAP_OF(struct profile_waker, key);
	for (uint64_t key = 1; key <= THREADS; key++) {
		waiter = map_obtain(&job->threads, &key);
		waiter->row.id = (int32_t)key;
	}
	for (int waker = 1; waker < THREADS; waker++) {
		for (int wake = 0; wake < WAKE_COUNT; wake++) {
			record.totals.wakers[0] =
				(struct waker_totals){waker, 1000ULL * waker, 1, wake, turn++};
			job_take_wakers(job, waiter, &record);
		}
	}
	assert_int_equal(job->wakers.unsaved.count, (THREADS - 1) * WAKE_COUNT);
	map_for_each (struct profile_waker, row, &job->wakers.unsaved)
		assert_int_equal(row->ns, 1000LL * row->key.waker);
	map_clear(&job->threads);
	map_clear(&job->wakers.unsaved);
	id_table_free(&job->wakers.pairs);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_wait_goes_to_the_thread_that_ended_it_in_whichever_way),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
