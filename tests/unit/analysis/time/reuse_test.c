#include "unit.h"

#include "analysis/time/reuse.h"

#define FIRST_PAGE 0x7f000000

static int compare_distances(const void *a, const void *b)
{
	return ORDER(((const struct sampled_page *)a)->distance,
		     ((const struct sampled_page *)b)->distance);
}

static double typical_distance(uint64_t pages, uint64_t stride, int samples, struct seed *seed)
{
	CLEANUP(reuse_free) struct reuse_model model = {0};

	for (int i = 0; i < samples; i++)
		reuse_add(&model, FIRST_PAGE + random_below(seed, pages) * stride);
	reuse_estimate(&model);
	array_sort(&model.pages, compare_distances);
	return model.pages.items[model.pages.count / 2].distance;
}

TEST(an_array_of_any_size_is_measured_from_few_samples)
{
	struct seed seed = {{1, 1, 1}};

	for (uint64_t pages = 4; pages <= 1 << 24; pages *= 2)
		for (int samples = 300; samples <= 3000; samples *= 3)
			assert_between(typical_distance(pages, 1, samples, &seed) / pages, 0.65,
				       1.3);
}

TEST(sparse_pages_are_not_taken_for_the_range_that_they_span)
{
	struct seed seed = {{2, 2, 2}};

	for (uint64_t pages = 16; pages <= 4096; pages *= 2)
		assert_between(typical_distance(pages, 500, 2500, &seed) / pages, 0.5, 2);
}

TEST(hot_and_cold_data_keep_their_own_distance)
{
	CLEANUP(reuse_free) struct reuse_model model = {0};
	struct seed seed = {{3, 3, 3}};
	uint64_t cold[1000];
	int beyond = 0;

	for (size_t i = 0; i < COUNT_OF(cold); i++) {
		cold[i] = FIRST_PAGE + random_below(&seed, 100000);
		reuse_add(&model, cold[i]);
		reuse_add(&model, 100 + i % 20);
	}
	reuse_estimate(&model);
	for (size_t i = 0; i < COUNT_OF(cold); i++)
		beyond += reuse_distance(&model, cold[i]) > 50000;
	assert_between(reuse_distance(&model, 110), 20, 45);
	assert_between(beyond, 950, 1000);
}

TEST(without_recurrences_only_a_lower_bound_is_proven)
{
	CLEANUP(reuse_free) struct reuse_model model = {0};

	for (uint64_t i = 0; i < 100; i++)
		reuse_add(&model, FIRST_PAGE + i * 10000);
	reuse_estimate(&model);
	assert_between(model.confirmed_distance, 100, 2000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_array_of_any_size_is_measured_from_few_samples),
		cmocka_unit_test(sparse_pages_are_not_taken_for_the_range_that_they_span),
		cmocka_unit_test(hot_and_cold_data_keep_their_own_distance),
		cmocka_unit_test(without_recurrences_only_a_lower_bound_is_proven),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
