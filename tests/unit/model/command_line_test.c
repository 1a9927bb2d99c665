#include "bash.h"

#include "model/command_line.h"

#define TRIALS 6000

static const char *const pieces[] = {"a",    "b",  "é",	 " ",	" ",	"\t",	"'",
				     "'",    "\"", "\"", "\\ ", "\\\"", "\\\\", "\\$",
				     "\\\n", "$",  "|",	 "*",	"~",	"#"};

TEST(a_line_that_is_taken_has_the_words_that_a_shell_finds)
{
	AUTO_JSON json_t *expected = json_array();
	AUTO_FREE char *script = NULL;
	struct seed seed = {{2}};
	size_t size, taken = 0;
	FILE *stream = open_memstream(&script, &size);

	for (int trial = 0; trial < TRIALS; trial++) {
		AUTO_FREE char *line = random_pieces(&seed, pieces, COUNT_OF(pieces), 7);
		const char *flaw;
		AUTO_TEXT_LIST text_list words = {0};

		if (!command_line_split(line, &words, &flaw))
			continue;
		taken++;
		fprintf(stream, "printf '%%s\\0' first %s \n\n", line);
		json_array_append_new(expected, json_string("first"));
		array_each (word, &words)
			json_array_append_new(expected, json_string(*word));
	}
	fclose(stream);
	assert_between(taken, TRIALS * 0.2, TRIALS * 0.8);
	assert_bash_prints(script, expected);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_line_that_is_taken_has_the_words_that_a_shell_finds),

	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
