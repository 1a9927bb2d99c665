#include "unit.h"

#include <string.h>

#include "model/legacy.h"

static json_t *parse(const char *text, struct error *error)
{
	return legacy_parse(text, strlen(text), "file", error);
}

TEST(two_keys_are_enough)
{
	struct error error;
	AUTO_JSON json_t *fingerprint =
		parse("\xef\xbb\xbf{\"schema\": 1,\r\n\"wall_s\": 2, \"cpu\": null}", &error);

	assert_between(json_number_at(fingerprint, "wall_s"), 2, 2);
	assert_true(json_is_null(json_object_get(json_object_get(fingerprint, "cpu"), "user_s")));
	assert_string_equal(legacy_reason(fingerprint, "cpu.user_s"), "not in the file");
}

TEST(a_wrong_value_is_named)
{
	static const char *const cases[][2] = {
		{"{\"schema\": 1, \"wall_s\": -1}", "'wall_s' must be a number"},
		{"{\"schema\": 1, \"wall_s\": 1, \"budget\": {\"io\": 40}}",
		 "'budget.io' must be a share"},
		{"{\"schema\": 1, \"wall_s\": 1, \"phases\": [{\"bound\": \"cpu\"}]}",
		 "'phases[].bound'"},
		{"{\"schema\": 1, \"wall_s\": 1, \"command\": \"ls\"}", "'command' must be a list"},
		{"{\"schema\": 2, \"wall_s\": 1}", "has schema 2"},
		{"{\"schema\": 1}", "lacks a number \"wall_s\""},
		{"{\"schema\": 1,\n\"wall_s\": 1,5}", "line 2"},
		{"[1]", "no fingerprint"},
		{"", "empty"},
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct error error;

		assert_null(parse(cases[i][0], &error));
		if (!strstr(error.cause, cases[i][1]))
			fail_msg("%s", error.cause);
	}
}

TEST(a_reason_goes_only_to_what_is_null)
{
	AUTO_JSON json_t *fingerprint = legacy_new();

	legacy_set(fingerprint, "io.read_bytes", json_count(0));
	legacy_explain(fingerprint, "io.write_bytes", "first");
	legacy_explain(fingerprint, "io", "second");
	assert_null(legacy_reason(fingerprint, "io.read_bytes"));
	assert_string_equal(legacy_reason(fingerprint, "io.write_bytes"), "first");
	assert_string_equal(legacy_reason(fingerprint, "io.read_calls"), "second");

	legacy_withhold(fingerprint, "io", "third");
	assert_true(isnan(json_number_at(fingerprint, "io.read_bytes")));
	assert_string_equal(legacy_reason(fingerprint, "io.write_bytes"), "third");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(two_keys_are_enough),
		cmocka_unit_test(a_wrong_value_is_named),
		cmocka_unit_test(a_reason_goes_only_to_what_is_null),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
