#include "unit.h"

#include <string.h>

#include "capture/stacks/r/script.h"

#define SCRIPT(name, text)                                                                         \
	CLEANUP(r_script_free) struct r_script name;                                               \
	r_script_init(&(name), alloc_string("job.R"), alloc_string(text))

static struct r_match find(const struct r_script *script, const char *spaced)
{
	r_word_list words = {0};
	struct r_match match = {0};

	for (const char *at = spaced; *at; at += strspn(at, " ")) {
		size_t length = strcspn(at, " ");

		array_push(&words, {r_word(at, length)});
		at += length;
	}
	r_script_find(script, &words, &match);
	array_free(&words);
	return match;
}

static int line_of(const struct r_script *script, const char *spaced)
{
	struct r_match match = find(script, spaced);

	return match.count == 1 ? (int)script->tokens.items[match.first].line : 0;
}

TEST(comments_strings_and_numbers_are_no_words)
{
	SCRIPT(script, "# f(a, b)\n"
		       "s <- 'f(a, b)\\' \n f(a, b)'\n"
		       "t <- r\"-(\")\" f(a, b) \n)-\"\n"
		       "f(1e-5, .5, 0xfL, a %in% TRUE, \"b\" = NULL)\n"
		       "g <- \\(x) `y`");

	assert_int_equal(line_of(&script, "f a b"), 6);
	assert_int_equal(line_of(&script, "function x y"), 7);
}

TEST(words_may_be_reordered_but_must_be_there_once)
{
	SCRIPT(script, "x |> f(y) -> z\nplot(a, b)\nq()\nplot(a, b)\nq()\nplot(b, a)\n");

	assert_int_equal(line_of(&script, "z f x y"), 1);
	assert_int_equal(line_of(&script, "plot a b"), 0);
	assert_int_equal(line_of(&script, "plot b a"), 6);
	assert_int_equal(line_of(&script, "plot a c"), 0);
}

static void assert_named(const char *text, const char *expected)
{
	SCRIPT(script, text);
	AUTO_FREE char *name = r_script_function_name(&script, find(&script, "function x").first);

	assert_string_equal(name ?: "", expected);
}

TEST(a_function_is_named_by_its_assignment)
{
	assert_named("run.all <-\n  function(x) 1", "run.all");
	assert_named("`run` = \\(x) 1", "run");
	assert_named("function(x) 1", "");
	assert_named("sapply(v, function(x) 1)", "");
	assert_named("sapply(v, FUN = function(x) 1)", "");
	assert_named("v; `%+%` <- function(x) 1", "");
}

TEST(any_text_is_read_within_its_bounds)
{
	static const char letters[] = "r\"'`%\\#(-)\n a.R";
	struct seed seed = {{1}};

	for (int round = 0; round < 20000; round++) {
		char text[12] = "";

		for (size_t i = 0; i + 1 < sizeof(text); i++)
			text[i] = letters[random_below(&seed, strlen(letters))];

		SCRIPT(script, text);

		for (size_t i = 0; i < script.tokens.count; i++) {
			assert_in_range(script.tokens.items[i].end, 1, strlen(text));
			free(r_script_function_name(&script, i));
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(comments_strings_and_numbers_are_no_words),
		cmocka_unit_test(words_may_be_reordered_but_must_be_there_once),
		cmocka_unit_test(a_function_is_named_by_its_assignment),
		cmocka_unit_test(any_text_is_read_within_its_bounds),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
