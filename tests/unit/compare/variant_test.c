#include "unit.h"

#include "compare/gate.h"

#define TRIALS 1000

static void fill(struct variant *variant, const measure_list *measures, struct seed *seed, int runs,
		 double mean, double spread)
{
	variant_init(variant, "variant", measures);
	while (runs--) {
		double normal = sqrt(-2 * log(1 - erand48(seed->state))) *
				cos(2 * M_PI * erand48(seed->state));
		AUTO_FINGERPRINT struct fingerprint *run = fingerprint_new();

		run->wall_s = mean + spread * normal;
		variant_add(run, variant);
	}
}

static double share_called_change(int before_runs, int after_runs, double after_spread,
				  double shift)
{
	CLEANUP(measures_free) measure_list measures = {0};
	struct seed seed = {{7}};
	double changes = 0;

	measures_init(&measures);
	for (int trial = 0; trial < TRIALS; trial++) {
		CLEANUP(variant_free) struct variant before;
		CLEANUP(variant_free) struct variant after;

		fill(&before, &measures, &seed, before_runs, 100, 1);
		fill(&after, &measures, &seed, after_runs, 100 + shift, after_spread);

		struct difference difference = variant_difference(&before, &after, 0);

		changes += !difference_is_noise(&difference);
	}
	return changes / TRIALS;
}

TEST(noise_passes_for_change_once_in_twenty_times)
{
	assert_between(share_called_change(5, 5, 1, 0), 0.025, 0.075);
	assert_between(share_called_change(6, 4, 4, 0), 0.025, 0.075);
	assert_between(share_called_change(1, 4, 1, 0), 0.025, 0.075);
}

TEST(a_change_of_five_deviations_is_seen)
{
	assert_between(share_called_change(4, 4, 1, 5), 0.98, 1);
}

static void add_run_with_findings(struct variant *variant, int count)
{
	AUTO_FINGERPRINT struct fingerprint *run = fingerprint_new();

	while (count--)
		schema_append(fingerprint_finding, &run->findings)->id = alloc_string("small-io");
	variant_add(run, variant);
}

TEST(a_finding_that_one_run_repeats_counts_for_one_run)
{
	CLEANUP(measures_free) measure_list measures = {0};
	CLEANUP(variant_free) struct variant before, after;

	measures_init(&measures);
	variant_init(&before, "before", &measures);
	variant_init(&after, "after", &measures);
	add_run_with_findings(&before, 0);
	add_run_with_findings(&after, 3);
	add_run_with_findings(&after, 0);
	assert_int_equal(variant_own_findings(&after, &before).count, 0);
	add_run_with_findings(&after, 1);

	finding_references own = variant_own_findings(&after, &before);

	assert_int_equal(own.count, 1);
	array_free(&own);
}

TEST(any_text_is_a_gate_or_an_error)
{
	static const char *const pieces[] = {"wall_s", "budget.io", "distance", ">",	"<",  "=",
					     "!",      "%",	    "+",	"-",	" ",  "1",
					     "e999",   "G",	    ",",	"\xff", "nan"};
	CLEANUP(measures_free) measure_list measures = {0};
	struct seed seed = {{8}};
	int accepted = 0;

	measures_init(&measures);
	for (int trial = 0; trial < 5 * TRIALS; trial++) {
		AUTO_FREE char *text = alloc_printf("%s%s%s%s%s", pieces[random_below(&seed, 3)],
						    pieces[3 + random_below(&seed, 4)],
						    pieces[random_below(&seed, COUNT_OF(pieces))],
						    pieces[random_below(&seed, COUNT_OF(pieces))],
						    pieces[random_below(&seed, COUNT_OF(pieces))]);
		struct error error = {0};
		struct gate gate;
		bool is_gate = gate_parse(&gate, text, &measures, &error);

		assert_true(is_gate ? isfinite(gate.amount) : *error.remedy);
		accepted += is_gate;
	}
	assert_between(accepted, 10, TRIALS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(noise_passes_for_change_once_in_twenty_times),
		cmocka_unit_test(a_change_of_five_deviations_is_seen),
		cmocka_unit_test(a_finding_that_one_run_repeats_counts_for_one_run),
		cmocka_unit_test(any_text_is_a_gate_or_an_error),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
