#include "store/jobs/regressions.h"

#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "unit.h"

#define START_S 1900000000U
#define DAY_S 86400
#define AUTO_REPORT CLEANUP(regression_report_free) struct regression_report
#define AUTO_SCAN CLEANUP(regression_scan_free) struct regression_scan

struct made_job {
	const char *name, *image, *state, *bound, *id;
	double day, wall_s, read_bytes, cpus;
};

static void add(struct regression_scan *scan, struct made_job made)
{
	struct job_row job;
	char id[32];

	snprintf(id, sizeof(id), "%zu", scan->jobs.count + 1);
	schema_init(job_row_schema(), &job);
	job.id = (char *)(made.id ?: id);
	job.name = (char *)(made.name ?: "md");
	job.user = (char *)"alice";
	job.state = (char *)(made.state ?: "completed");
	job.started_at = (char *)UTC_TEXT(START_S + made.day * DAY_S);
	job.wall_s = made.wall_s;
	job.read_bytes = made.read_bytes;
	job.image = (char *)made.image;
	job.bound = (char *)made.bound;
	job.cpus = made.cpus ?: 36;
	regression_scan_add(&job, scan);
}

/* Eight daily jobs of about 100 s, and then eight like `later`. */
static struct regression_report scan_step(struct slowdown_split split, struct made_job later)
{
	AUTO_SCAN scan = {split};

	for (int i = 0; i < 8; i++) {
		struct made_job job = later;

		add(&scan, (struct made_job){.day = i,
					     .wall_s = 100 + i % 3,
					     .read_bytes = GIB,
					     .image = "a.sif",
					     .bound = "compute"});
		job.day = 8 + i;
		job.wall_s += i % 3;
		add(&scan, job);
	}
	return regression_scan_end(&scan);
}

TEST(a_slowdown_comes_with_what_changed)
{
	const struct slowdown_split splits[] = {{0}, {START_S + 8 * DAY_S}, {.is_by_image = true}};

	for (size_t i = 0; i < COUNT_OF(splits); i++) {
		AUTO_REPORT report = scan_step(splits[i], (struct made_job){.wall_s = 201,
									    .read_bytes = GIB,
									    .image = "b.sif",
									    .bound = "io"});
		const struct regression *found = report.regressions.items;

		assert_int_equal(report.regressions.count, 1);
		assert_between(found->slowdown, 2, 2);
		assert_between(found->extra_core_hours, 8.07, 8.09);
		assert_string_equal(found->after.started_at, UTC_TEXT(START_S + 8 * DAY_S));
		assert_string_equal(found->change, "The image changed from a.sif to b.sif. The "
						   "verdict changed from compute to io.");
	}
}

TEST(unlike_jobs_are_not_compared)
{
	const struct made_job others[] = {
		{.wall_s = 200, .read_bytes = 2 * GIB},		{.wall_s = 200, .cpus = 18},
		{.wall_s = 200, .state = "timed-out"},		{.wall_s = 200, .name = "other"},
		{.wall_s = 200, .id = "900_1"} /* one array */, {.wall_s = 110},
	};

	for (size_t i = 0; i < COUNT_OF(others); i++) {
		AUTO_REPORT report =
			scan_step((struct slowdown_split){START_S + 8 * DAY_S}, others[i]);

		assert_int_equal(report.regressions.count, 0);
		assert_int_equal(report.larger_inputs, i == 0);
	}
}

TEST(two_bursts_are_two_runs)
{
	AUTO_SCAN scan = {0};

	for (int i = 0; i < 400; i++)
		add(&scan, (struct made_job){.day = i % 2 + i * 1e-5, .wall_s = 3000 << i % 2});

	AUTO_REPORT report = regression_scan_end(&scan);

	assert_int_equal(report.tested, 0);
}

TEST(a_slowdown_that_has_passed_is_not_reported)
{
	AUTO_SCAN scan = {0};

	for (int day = 0; day < 64; day++)
		add(&scan,
		    (struct made_job){.day = day,
				      .wall_s = (day < 30 || day > 60 ? 100 : 200) + day % 5});

	AUTO_REPORT report = regression_scan_end(&scan);

	assert_int_equal(report.regressions.count, 0);
}

static double normal(struct seed *seed)
{
	double radius = sqrt(-2 * log(1 - erand48(seed->state)));

	return radius * cos(2 * M_PI * erand48(seed->state));
}

enum habit {
	TIGHT,
	WIDE,
	TWO_MODES,
	OUTLIERS,
	GROWING_INPUT,
	ARRAYS,
	HABIT_COUNT,
};

static void add_name(struct regression_scan *scan, struct seed *seed, const char *name,
		     enum habit habit, int runs, double slowdown)
{
	for (int run = 0; run < runs; run++) {
		double day = 60.0 * run / runs, input = habit == GROWING_INPUT ? 1 + day / 20 : 1;
		double wall_s = 600 * input * exp(normal(seed) * (habit == WIDE ? 0.6 : 0.08));
		size_t array = scan->jobs.count + 1;
		char id[48];

		wall_s *= habit == TWO_MODES && random_below(seed, 2) ? 5 : 1;
		wall_s *= habit == OUTLIERS && !random_below(seed, 10) ? 20 : 1;
		wall_s *= habit == ARRAYS ? exp(0.3 * normal(seed)) : 1;
		for (int task = 0; task < (habit == ARRAYS ? 3 : 1); task++) {
			snprintf(id, sizeof(id), "%zu_%d", array, task);
			add(scan, (struct made_job){name, .id = habit == ARRAYS ? id : NULL,
						    .day = day + task * 0.05,
						    .wall_s = wall_s * (day >= 30 ? slowdown : 1),
						    .read_bytes = input * GIB});
		}
	}
}

/* 20 scans of 1,000 steady names. Half of them also have 10 names that got 1.5 times slower. */
TEST(steady_names_are_seldom_reported_and_slowdowns_are)
{
	struct seed seed = {{21, 5, 8}};
	size_t false_reports = 0, true_reports = 0, false_scans = 0;

	for (int round = 0; round < 20; round++) {
		AUTO_SCAN scan = {.split.after_s = round % 2 ? START_S + 30 * DAY_S : 0};
		bool has_slowdowns = round >= 10;
		char name[32];

		for (int i = 0; i < 1000 + 10 * has_slowdowns; i++) {
			snprintf(name, sizeof(name), "%s-%d", i < 1000 ? "steady" : "slower", i);
			if (i < 1000)
				add_name(&scan, &seed, name, i % HABIT_COUNT,
					 6 + random_below(&seed, 35), 1);
			else
				add_name(&scan, &seed, name, TIGHT, 24, 1.5);
		}

		AUTO_REPORT report = regression_scan_end(&scan);

		false_scans += !has_slowdowns && report.regressions.count;
		array_each (found, &report.regressions)
			*(text_starts_with(found->name, "steady") ? &false_reports
								  : &true_reports) += 1;
	}
	print_message("%zu of 20,000 steady names, and %zu of 100 slowdowns\n", false_reports,
		      true_reports);
	assert_between(false_scans, 0, 1);
	assert_between(false_reports, 0, 5);
	assert_between(true_reports, 95, 100);
}

TEST(a_frequent_name_is_compared_by_the_day)
{
	struct seed seed = {{1, 2, 3}};
	AUTO_SCAN scan = {0};

	add_name(&scan, &seed, "md", TIGHT, 6000, 1.3);

	AUTO_REPORT report = regression_scan_end(&scan);

	assert_int_equal(report.regressions.count, 1);
	assert_between(report.regressions.items->after.jobs, 2900, 3100);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_slowdown_comes_with_what_changed),
		cmocka_unit_test(unlike_jobs_are_not_compared),
		cmocka_unit_test(two_bursts_are_two_runs),
		cmocka_unit_test(a_slowdown_that_has_passed_is_not_reported),
		cmocka_unit_test(steady_names_are_seldom_reported_and_slowdowns_are),
		cmocka_unit_test(a_frequent_name_is_compared_by_the_day),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
