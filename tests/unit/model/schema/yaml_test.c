#include "bash.h"

#include "model/schema/yaml.h"

#define TRIALS 2000

static const char *const pieces[] = {"a", "2.10", "null", "~",	" ",  "\n", ": ",
				     "#", "'",	  "\"",	  "- ", "[",  "}",  "*x",
				     "&", "é",	  "\t",	  "no", "\r", "---"};

static json_t *random_tree(struct seed *seed, int depth)
{
	int kind = random_below(seed, depth ? 3 : 1);
	AUTO_FREE char *text = random_pieces(seed, pieces, COUNT_OF(pieces), 4);
	json_t *tree = !kind ? json_string(text) : kind == 1 ? json_array() : json_object();

	for (int left = kind ? random_below(seed, 4) : 0; left; left--) {
		AUTO_FREE char *key = random_pieces(seed, pieces, COUNT_OF(pieces), 2);

		if (kind == 1)
			json_array_append_new(tree, random_tree(seed, depth - 1));
		else
			json_object_set_new(tree, key, random_tree(seed, depth - 1));
	}
	return tree;
}

static char *printed(const json_t *tree)
{
	char *text;
	size_t size;
	FILE *stream = open_memstream(&text, &size);

	assert_true(yaml_print(tree, stream));
	fclose(stream);
	return text;
}

static json_t *loaded(const char *text, struct error *error)
{
	AUTO_JSON json_t *lines = json_object();

	return yaml_load(text, strlen(text), "job", lines, error);
}

TEST(a_tree_comes_back_from_yaml_and_from_json)
{
	struct seed seed = {{3}};

	for (int trial = 0; trial < TRIALS; trial++) {
		AUTO_JSON json_t *tree = json_pack("{s:o}", "key", random_tree(&seed, 3));
		AUTO_FREE char *yaml = printed(tree),
			       *json = json_dumps(tree,
						  trial % 2 ? JSON_ENSURE_ASCII : JSON_INDENT(2));
		struct error error;
		AUTO_JSON json_t *from_yaml = loaded(yaml, &error),
				 *from_json = loaded(json, &error);

		if (!json_equal(tree, from_yaml) || !json_equal(tree, from_json))
			fail_msg("%s\n%s", json, yaml);
	}
}

TEST(a_damaged_file_is_read_or_refused_with_its_line)
{
	struct seed seed = {{4}};
	int refused = 0;

	for (int trial = 0; trial < TRIALS; trial++) {
		AUTO_JSON json_t *tree = json_pack("{s:o}", "key", random_tree(&seed, 3));
		AUTO_FREE char *text = printed(tree);
		struct error error;

		text[random_below(&seed, strlen(text))] = "*&[{:'\"\t\xff"[random_below(&seed, 9)];

		AUTO_JSON json_t *read = loaded(text, &error);

		refused += !read;
		assert_true(read || (strstr(error.cause, "job, line ") && *error.remedy));
	}
	assert_between(refused, TRIALS * 0.1, TRIALS - 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_tree_comes_back_from_yaml_and_from_json),
		cmocka_unit_test(a_damaged_file_is_read_or_refused_with_its_line),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
