#include "unit.h"

#include <fnmatch.h>
#include <jansson.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"

static void random_text(struct seed *seed, char *text, size_t size)
{
	static const char *const inputs[] = {
		"a",	 " ", "'",    "\"",	  "\\",	  "$(",		  "\n",
		"\033[", "é", "日本", "\xc2\x9b", "\xff", "\xed\xa0\x80", "\xf4\x90\x80\x80"};
	char *end = text;

	*end = '\0';
	for (size_t count = random_below(seed, size / 8); count; count--)
		end = stpcpy(end, inputs[random_below(seed, COUNT_OF(inputs))]);
}

TEST(good_text_stays_and_bad_bytes_are_spelt_out)
{
	assert_made(text_valid("größe\t\xff"), "größe\t\\xff");
	assert_made(text_printable("größe\033[2J", 0), "größe\\x1b[2J");
	assert_made(text_printable("a\xe2\x80\xae", 0), "a\\xe2\\x80\\xae"); /* NOLINT */
}

TEST(text_is_cut_by_columns_and_between_characters)
{
	assert_made(text_printable("日本語日本語", 12), "日本語日本語");
	assert_made(text_printable("日本語日本語", 10), "日本語...");
	assert_made(text_printable("abcdefghijk", 10), "abcdefg...");
}

TEST(any_bytes_become_json_terminal_and_shell_text)
{
	struct seed seed = {{1, 2, 3}};

	for (int round = 0; round < 300; round++) {
		char text[200];

		random_text(&seed, text, sizeof(text));

		AUTO_FREE char *valid = text_valid(text);
		AUTO_FREE char *printable = text_printable(text, 0);
		AUTO_FREE char *quoted = text_shell_word(text);
		json_auto_t *string = json_string(valid);

		assert_non_null(string);
		assert_null(strpbrk(printable, "\n\033"));
		assert_null(strstr(printable, "\xc2\x9b"));

		AUTO_FREE char *command = alloc_printf("printf '<%%s>' %s", quoted);
		AUTO_FREE char *expected = alloc_printf("<%s>", text);
		FILE *shell = alloc_checked(popen(command, "r"));
		char echoed[sizeof(text) + 2] = {0};

		assert_true(fread(echoed, 1, sizeof(echoed) - 1, shell) > 0);
		assert_int_equal(pclose(shell), 0);
		assert_string_equal(echoed, expected);
	}
}

TEST(patterns_match_as_with_fnmatch)
{
	static const char *const pieces[] = {"a", "b", "ab", "*", "*", "?", "[ab]", "\\*", "["};
	struct seed seed = {{1, 2, 3}};

	for (int round = 0; round < 100000; round++) {
		char pattern[32] = "", text[8] = "", *end = pattern;

		for (size_t left = random_below(&seed, 6); left; left--)
			end = stpcpy(end, pieces[random_below(&seed, COUNT_OF(pieces))]);
		for (size_t i = random_below(&seed, sizeof(text)); i--;)
			text[i] = "aabb*["[random_below(&seed, 6)];
		assert_int_equal(text_matches_any(text, NAME_LIST(pattern)),
				 !fnmatch(pattern, text, 0));
	}
}

TEST(distance_counts_edits)
{
	assert_int_equal(text_distance("wall_s", "wall_s"), 0);
	assert_int_equal(text_distance("kitten", "sitting"), 3);
	assert_int_equal(text_distance("", "run"), 3);
}

TEST(quantities_roll_over_to_the_next_unit)
{
	assert_string_equal(COUNT_TEXT(999), "999");
	assert_string_equal(COUNT_TEXT(999.5), "1,000");
	assert_string_equal(COUNT_TEXT(-123456), "-123,456");
	assert_string_equal(COUNT_TEXT(0x1p64), "18,446,744,073,709,551,616");
	assert_string_equal(COUNT_TEXT(1e300), "1e+300");
	assert_string_equal(BYTES_TEXT(1023), "1023 B");
	assert_string_equal(BYTES_TEXT((1 << 20) - 1), "1.0 MiB");
	assert_string_equal(SECONDS_TEXT(0.9999), "1.0 s");
	assert_string_equal(SECONDS_TEXT(119.7), "2 min 0 s");
	assert_string_equal(SECONDS_TEXT(7199), "2 h 0 min");
	assert_string_equal(SHARE_TEXT(0.001), "<1%");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(good_text_stays_and_bad_bytes_are_spelt_out),
		cmocka_unit_test(text_is_cut_by_columns_and_between_characters),
		cmocka_unit_test(any_bytes_become_json_terminal_and_shell_text),
		cmocka_unit_test(patterns_match_as_with_fnmatch),
		cmocka_unit_test(distance_counts_edits),
		cmocka_unit_test(quantities_roll_over_to_the_next_unit),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
