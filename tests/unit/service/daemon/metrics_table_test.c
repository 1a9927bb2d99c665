#include "unit.h"

#include <stdio.h>
#include <sys/mman.h>

#include "service/daemon/metrics_table.h"

static void meter(struct metrics_table *metrics_table, struct metrics_entry *entry, uid_t user,
		  int job, int cpu_ns)
{
	struct meters meters = {.values[METER_CPU_NS] = cpu_ns};

	snprintf(meters.job_id, sizeof(meters.job_id), "%d", job);
	metrics_table_update(metrics_table, entry, user, &meters);
}

TEST(living_jobs_past_a_users_rows_are_added_up_in_one)
{
	static struct metrics_entry entries[300];
	struct metrics_table *metrics_table = metrics_table_new();

	for (int job = 0; job < 300; job++)
		meter(metrics_table, &entries[job], 1000, job, 10);
	assert_int_equal(metrics_table->jobs[OTHER_ROW].values[METER_CPU_NS], (300 - 64) * 10);
	munmap(metrics_table, sizeof(*metrics_table));
}

TEST(a_flood_of_ended_jobs_leaves_another_users_row)
{
	struct metrics_table *metrics_table = metrics_table_new();
	struct metrics_entry entry = {0};

	meter(metrics_table, &entry, 1000, 7, 5);

	const struct metrics_row *row = entry.job;

	metrics_table_leave(&entry);
	for (int job = 0; job < 2000; job++) {
		entry = (struct metrics_entry){0};
		meter(metrics_table, &entry, 1001, job, 1);
		assert_ptr_not_equal(entry.job, &metrics_table->jobs[OTHER_ROW]);
		metrics_table_leave(&entry);
	}
	assert_true(row->user == 1000 && row->values[METER_CPU_NS] == 5);
	munmap(metrics_table, sizeof(*metrics_table));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(living_jobs_past_a_users_rows_are_added_up_in_one),
		cmocka_unit_test(a_flood_of_ended_jobs_leaves_another_users_row),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
