#include "unit.h"

#include <string.h>

#include "base/text.h"
#include "formats/json_stream.h"
#include "model/json.h"

#define WRITTEN(function, ...)                                                                     \
	({                                                                                         \
		char *written;                                                                     \
		size_t size;                                                                       \
		FILE *stream = open_memstream(&written, &size);                                    \
		function(stream, __VA_ARGS__);                                                     \
		fclose(stream);                                                                    \
		written;                                                                           \
	})

TEST(numbers_are_exact)
{
	assert_made(WRITTEN(put_decimal, 0, 0), "0");
	assert_made(WRITTEN(put_decimal, 7, 3), "0.007");
	assert_made(WRITTEN(put_decimal, -1000, 3), "-1.000");
	assert_made(WRITTEN(put_decimal, INT64_MAX, 9), "9223372036.854775807");
	assert_made(WRITTEN(put_decimal, INT64_MIN, 0), "-9223372036854775808");
	assert_made(WRITTEN(put_hex, 0xab), "00000000000000ab");
}

TEST(a_long_text_keeps_its_ends)
{
	assert_made(WRITTEN(put_text, "/data/file", 10), "\"/data/file\"");
	assert_made(WRITTEN(put_text, "/data/a/file", 11), "\"/dat...file\"");
	assert_made(WRITTEN(put_text, "ééééééé", 9), "\"é...é\"");
}

TEST(any_bytes_give_a_string_within_the_limit)
{
	static const char *const pieces[] = {"a",
					     "\"",
					     "\\",
					     "\n",
					     "\x01",
					     "\x7f",
					     "\xff",
					     "é",
					     "\xf0\x9f\x8c\x80",
					     "\xed\xa0\x80",
					     "\xe2\x82"};
	struct seed seed = {{1}};

	for (int round = 0; round < 5000; round++) {
		char bytes[128] = "", *end = bytes;
		size_t limit = 3 + random_below(&seed, 60);

		for (int left = random_below(&seed, 30); left; left--)
			end = stpcpy(end, pieces[random_below(&seed, COUNT_OF(pieces))]);

		AUTO_FREE char *json = WRITTEN(put_text, bytes, limit);
		AUTO_FREE char *whole = text_valid(bytes);
		AUTO_JSON json_t *string = json_loads(json, JSON_DECODE_ANY, NULL);

		assert_true(json_is_string(string));
		assert_in_range(json_string_length(string), 0, limit);
		if (strlen(whole) <= limit)
			assert_string_equal(json_string_value(string), whole);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(numbers_are_exact),
		cmocka_unit_test(a_long_text_keeps_its_ends),
		cmocka_unit_test(any_bytes_give_a_string_within_the_limit),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
