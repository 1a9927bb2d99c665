/* A file's name may hold any bytes but NUL and the slash. */
#include "scene.h"

#include "base/text.h"

#define NAMES 400

static const char right_to_left[] = {'\xe2', '\x80', '\xae', '\0'};

static void name_at_random(struct seed *seed, char *path)
{
	static const char *const pieces[] = {
		"\\",
		"x",
		"\\xff",
		"\xff",
		"ff",
		"5c",
		"\x1b[2J",
		"\n",
		"\r",
		"\t",
		"\"",
		",",
		"=",
		"é",
		"\xc3",
		"\xe2\x80",
		"漢",
		"\xc2\x9b",
		right_to_left,
		"\xcc\x81",
		"%s",
		"\x7f",
		"a-rather-long-part-of-a-name",
	};

	*path++ = '/';
	for (int count = 1 + random_below(seed, 12); count; count--)
		path = stpcpy(path, pieces[random_below(seed, COUNT_OF(pieces))]);
}

/* The rule that the manual gives. */
static char *unescape(const char *text)
{
	char *bytes = alloc_string(text), *end = bytes;

	while (*text) {
		bool is_escape = text_starts_with(text, "\\x");

		*end++ = is_escape ? strtol((char[]){text[2], text[3], 0}, NULL, 16) : *text;
		text += is_escape ? 4 : 1;
	}
	*end = '\0';
	return bytes;
}

static void assert_is_text(const char *text, const char *allowed)
{
	assert_made(text_valid(text), text);
	assert_null(strstr(text, "\xc2\x9b"));
	assert_null(strstr(text, right_to_left));
	for (; *text; text++)
		assert_true(((unsigned char)*text >= ' ' && *text != 0x7f) ||
			    strchr(allowed, *text));
}

/* Reads the first cell, and moves to the next row. */
static char *first_cell(const char **csv)
{
	char *cell = alloc_string(*csv), *end = cell;
	bool is_quoted = false, is_first = true;

	for (const char *next = *csv; is_quoted || *next != '\n'; *csv = ++next + 1) {
		is_quoted ^= *next == '"';
		is_first &= is_quoted || *next != ',';
		if (is_first && (*next != '"' || (is_quoted && next[-1] == '"')))
			*end++ = *next;
	}
	*end = '\0';
	return cell;
}

TEST(any_name_can_be_read_back_and_stays_text)
{
	static char paths[NAMES][512];
	struct seed seed = {{3, 1, 4}};
	SCENE(scene);
	uint32_t process = scene_process(&scene, "job", 1);

	for (int i = 0; i < NAMES; i++) {
		name_at_random(&seed, paths[i] + sprintf(paths[i], "/%d", i));
		scene_use(&scene, process, paths[i], READING(NAMES - i, 1));
	}
	scene_finish(&scene);

	AUTO_JSON json_t *rows = scene_rows(&scene, QUERY(BY_FILE));
	AUTO_FREE char *json = scene_print(&scene, QUERY(BY_FILE), FORMAT_JSON);
	AUTO_FREE char *csv = scene_print(&scene, QUERY(BY_FILE), FORMAT_CSV);
	AUTO_FREE char *text = scene_print(&scene, QUERY(BY_FILE), FORMAT_TEXT);
	const char *next = csv;
	char *rest = text;

	assert_is_text(json, "\n");
	assert_is_text(csv, "\n\t");
	assert_is_text(text, "\n");
	assert_made(first_cell(&next), "path");
	strsep(&rest, "\n");
	for (int i = 0; i < NAMES; i++) {
		AUTO_FREE char *cell = first_cell(&next);

		assert_made(unescape(json_text_at(json_array_get(rows, i), "path")), paths[i]);
		assert_made(unescape(cell), paths[i]);
		assert_in_range(text_columns(strsep(&rest, "\n")), 10, 79);
	}
	assert_string_equal(next, "");
	assert_string_equal(rest, "");
}

TEST(a_long_path_keeps_both_its_ends)
{
	SCENE(scene);
	AUTO_FREE char *path = alloc_printf("/start/%0200d/%0200d/end.dat", 1, 2);

	scene_use(&scene, scene_process(&scene, "job", 1), path, READING(2048, 1));
	scene_finish(&scene);
	assert_made(scene_print(&scene, QUERY(BY_FILE), FORMAT_TEXT),
		    "   READ CALLS PATH\n"
		    "2.0 KiB     1 "
		    "/start/0000000000000...0000000000000000000000000000000002/end.dat\n");
}

TEST(no_cell_is_a_formula)
{
	SCENE(scene);

	scene_use(&scene, scene_process(&scene, "=cmd|\"x\"", 1), "/a", READING(1, 1));
	scene_finish(&scene);

	AUTO_FREE char *csv = scene_print(&scene, QUERY(BY_PROCESS), FORMAT_CSV);

	assert_non_null(strstr(csv, ",101,\"\\x3dcmd|\"\"x\"\"\","));
	assert_non_null(strstr(
		csv, ",\"[{\"\"program\"\":\"\"=cmd|\\\"\"x\\\"\"\"\",\"\"pid\"\":101}]\","));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_name_can_be_read_back_and_stays_text),
		cmocka_unit_test(a_long_path_keeps_both_its_ends),
		cmocka_unit_test(no_cell_is_a_formula),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
