#include "store/digests/job_sizing.h"

#include "base/units.h"
#include "unit.h"

static struct job_row accounted(double wall_s, double busy_cpus, double peak_bytes)
{
	struct job_row job;

	schema_init(job_row_schema(), &job);
	job.state = (char *)"completed";
	job.name = (char *)"sweep";
	job.nodes = 1;
	job.cpus = 32;
	job.requested_bytes = 256 * GIB;
	job.time_limit_s = 24 * HOUR_S;
	job.wall_s = wall_s;
	job.peak_bytes = peak_bytes;
	job.core_hours = 32 * wall_s / HOUR_S;
	job.idle_core_hours = (32 - busy_cpus) * wall_s / HOUR_S;
	return job;
}

TEST(the_advice_covers_every_task_of_a_large_array)
{
	struct seed seed = {{4, 5, 6}};
	struct job_row_list sample = {0};
	struct job_row model = accounted(100, 0.5, GIB);
	struct size_seen most = {0};

	for (int task = 0; task < 5000; task++) {
		struct size_seen used = {1 / (erand48(seed.state) + 0.1),
					 GIB / (erand48(seed.state) + 0.02),
					 round(100 / (erand48(seed.state) + 0.02))};
		struct job_row job = accounted(used.wall_s, used.cpus, used.memory_bytes);

		job_sample_add(&sample, &job);
		assert_between(sample.count, 1, 13);
		most = (struct size_seen){fmax(most.cpus, used.cpus),
					  fmax(most.memory_bytes, used.memory_bytes),
					  fmax(most.wall_s, used.wall_s)};
	}

	struct size_advice advice = job_sample_advice(&sample, &model, NULL);

	assert_between(advice.advice.cpus, most.cpus - 0.2, 31);
	assert_between(advice.advice.memory_bytes, 1.1 * most.memory_bytes, 128 * GIB);
	assert_between(advice.advice.time_limit_s, 1.15 * most.wall_s, 12 * HOUR_S);
	schema_clear(size_advice_schema(), &advice);
	array_each (job, &sample)
		schema_clear(job_row_schema(), job);
	array_free(&sample);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_advice_covers_every_task_of_a_large_array),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
