#include "unit.h"

#include "base/hash.h"
#include "model/merge/thinning.h"

#define RANKS 8
#define PATHS 4

static struct profile *make_ranks(void)
{
	struct profile *profile = alloc_zeroed(1, sizeof(*profile));

	for (int id = 1; id <= RANKS; id++) {
		array_push(&profile->processes, {.id = id});
		array_push(&profile->threads, {.id = id, .process = id});
	}
	return profile;
}

/* A limit of 5 is below the number of threads, so some must lose all of their samples. */
TEST(each_paths_time_keeps_its_expected_value)
{
	CLEANUP(profile_free) struct profile *profile = make_ranks();
	struct seed seed = {{7}};
	double truth_ns[PATHS] = {0};
	const int trials = 1500;

	for (int i = 0; i < 200; i++) {
		int node = random_below(&seed, PATHS);
		int64_t ns = (1000 + random_below(&seed, 1000)) << 2 * node;

		truth_ns[node] += ns;
		array_push(&profile->call_tree.samples,
			   {.thread = 1 + random_below(&seed, RANKS),
			    .state = node == 1 ? TIME_BLOCKED : TIME_SAMPLED,
			    .node = node,
			    .ns = ns});
	}
	for (size_t limit = 5; limit < 200; limit *= 5) {
		double sums_ns[PATHS] = {0};

		for (int trial = 0; trial < trials; trial++) {
			stack_sample_list kept = thinning_choose(
				profile, limit, (uint64_t)((trial + 0.5) / trials * 0x1p64));

			assert_between(kept.count, 1, limit);
			array_each (sample, &kept)
				sums_ns[sample->node] += sample->ns;
			array_free(&kept);
		}
		for (int node = 0; node < PATHS; node++)
			assert_between(sums_ns[node] / trials / truth_ns[node], 0.95, 1.05);
	}
}

TEST(a_rank_with_little_time_keeps_its_share_of_the_samples)
{
	CLEANUP(profile_free) struct profile *profile = make_ranks();
	int counts[RANKS + 1] = {0};

	for (int i = 0; i < 200 * RANKS; i++)
		array_push(&profile->call_tree.samples, {.thread = 1 + i % RANKS,
							 .state = TIME_SAMPLED,
							 .ns = i % RANKS ? 1000 : 1000000});

	stack_sample_list kept = thinning_choose(profile, (size_t)40 * RANKS, hash_number(0, 1));

	array_each (sample, &kept)
		counts[sample->thread]++;
	for (int rank = 1; rank <= RANKS; rank++)
		assert_between(counts[rank], 20, 200);
	array_free(&kept);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_paths_time_keeps_its_expected_value),
		cmocka_unit_test(a_rank_with_little_time_keeps_its_share_of_the_samples),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
