#include "unit.h"

#include <math.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/quantity.h"

#define assert_is(value, expected) assert_between(value, (expected)-1e-9, (expected) + 1e-9)

TEST(times_in_each_spelling)
{
	static const struct {
		const char *text;
		double seconds;
	} cases[] = {{"90", 5400},	{"01:30", 90},	     {"1:02:03", 3723},
		     {"2-12", 216000},	{"2-00:30", 174600}, {"1-00:00:01", 86401},
		     {"01:02.5", 62.5}, {"524ms", 0.524},    {"1d 2h", 93600},
		     {"1H30M", 5400},	{"2,5 min", 150},    {"1.250s", 1.25}};

	for (size_t i = 0; i < COUNT_OF(cases); i++)
		assert_is(quantity_seconds(cases[i].text, 60), cases[i].seconds);
}

TEST(sizes_in_each_spelling)
{
	assert_is(quantity_bytes("1,5 gb", 1), 0x1.8p30);
	assert_is(quantity_bytes("2GiB", 1), 0x1p31);
	assert_is(quantity_bytes("4096Mn", 1), 0x1p32);
	assert_true(isnan(quantity_bytes("4096Mc", 1)));
	assert_is(quantity_bytes("3", 1024), 3072);
	assert_is(quantity_bytes("3 B", 1024), 3);
	assert_is(quantity_bytes("1.5E+10", 1), 1.5e10);
	assert_is(quantity_count("1.46K"), 1495);
	assert_is(quantity_percent("97,5 %"), 97.5);
}

TEST(what_is_unclear_is_refused)
{
	static const char *const texts[] = {
		"",	"-1", "1,234",	 "1.234", "1.234.567", "1 234", "1,234 s", "nan",
		"0x10", "1:", "1:2:3:4", "1-",	  "1E+400",    "5 kg",	"1h 2",	   "1:2x"};

	for (size_t i = 0; i < COUNT_OF(texts); i++)
		if (!isnan(quantity_seconds(texts[i], 1)) || !isnan(quantity_bytes(texts[i], 1)) ||
		    !isnan(quantity_count(texts[i])) || !isnan(quantity_percent(texts[i])))
			fail_msg("'%s' was read", texts[i]);
}

TEST(any_time_survives_both_spellings)
{
	struct seed seed = {{1}};
	char text[64];

	for (int i = 0; i < 2000; i++) {
		int total = random_below(&seed, 10000000), days = total / 86400;

		snprintf(text, sizeof(text), "%d-%02d:%02d:%02d", days, total / 3600 % 24,
			 total / 60 % 60, total % 60);
		assert_is(quantity_seconds(text, NAN), total);
		snprintf(text, sizeof(text), "%dd %dh %dm %ds", days, total / 3600 % 24,
			 total / 60 % 60, total % 60);
		assert_is(quantity_seconds(text, NAN), total);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(times_in_each_spelling),
		cmocka_unit_test(sizes_in_each_spelling),
		cmocka_unit_test(what_is_unclear_is_refused),
		cmocka_unit_test(any_time_survives_both_spellings),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
