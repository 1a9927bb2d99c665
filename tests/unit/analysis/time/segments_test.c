#include "unit.h"

#include "analysis/time/segments.h"

#define POINTS 200

static struct segment_point noisy(struct seed *seed, double level, double noise)
{
	double value = level + noise * (erand48(seed->state) - 0.5);

	return (struct segment_point){1, {value, 1 - value}};
}

TEST(noise_alone_is_one_stretch)
{
	struct segment_point points[POINTS];
	int ends[POINTS];

	for (unsigned short round = 0; round < 50; round++) {
		struct seed seed = {{round, 1, 2}};

		for (int i = 0; i < POINTS; i++)
			points[i] = noisy(&seed, 0.5, round / 50.0);
		assert_int_equal(segments_find(points, POINTS, ends), 1);
		assert_int_equal(ends[0], POINTS);
	}
}

TEST(planted_changes_are_found_where_they_are)
{
	struct segment_point points[POINTS];
	int ends[POINTS], planted[POINTS];

	for (unsigned short round = 0; round < 50; round++) {
		struct seed seed = {{round, 3, 4}};
		int count = 0;

		for (int end = 0; end < POINTS; count++) {
			int length =
				end > POINTS - 45 ? POINTS - end : 3 + (int)random_below(&seed, 40);

			for (int i = 0; i < length; i++)
				points[end++] = noisy(&seed, count % 2 ? 0.1 : 0.9, 0.15);
			planted[count] = end;
		}
		assert_int_equal(segments_find(points, POINTS, ends), count);
		assert_memory_equal(ends, planted, count * sizeof(*ends));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(noise_alone_is_one_stretch),
		cmocka_unit_test(planted_changes_are_found_where_they_are),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
