#include "unit.h"

#include <string.h>

#include "model/fingerprint.h"

static struct fingerprint *parse(const char *text, struct error *error)
{
	return fingerprint_parse(text, strlen(text), "file", error);
}

TEST(two_keys_are_enough)
{
	struct error error;
	AUTO_FINGERPRINT struct fingerprint *fingerprint =
		parse("\xef\xbb\xbf{\"schema\": 1,\r\n\"wall_s\": 2, \"cpu\": null}", &error);

	assert_between(fingerprint->wall_s, 2, 2);
	assert_true(isnan(fingerprint->cpu.user_s));
	assert_string_equal(fingerprint_reason(fingerprint, cpu.user_s), "not in the file");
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
		{"[1]", "not a fingerprint"},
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
	AUTO_FINGERPRINT struct fingerprint *fingerprint = fingerprint_new();

	fingerprint->io.read_bytes = 0;
	fingerprint_explain(fingerprint, io.write_bytes, "first");
	fingerprint_explain(fingerprint, io, "second");
	assert_null(fingerprint_reason(fingerprint, io.read_bytes));
	assert_string_equal(fingerprint_reason(fingerprint, io.write_bytes), "first");
	assert_string_equal(fingerprint_reason(fingerprint, io.read_calls), "second");

	fingerprint_withhold(fingerprint, io, "third");
	assert_true(isnan(fingerprint->io.read_bytes));
	assert_string_equal(fingerprint_reason(fingerprint, io.write_bytes), "third");
}

TEST(a_key_that_gets_a_value_loses_its_reason)
{
	AUTO_FINGERPRINT struct fingerprint *fingerprint = fingerprint_new();

	fingerprint_explain(fingerprint, job.state, "of a key");
	fingerprint_explain(fingerprint, runtime, "of a section");
	fingerprint->job.state = JOB_OUT_OF_MEMORY;
	fingerprint->runtime.peak_bytes = 1;
	reasons_drop_stale(&fingerprint->unavailable, fingerprint_schema(), fingerprint);

	assert_null(fingerprint_reason(fingerprint, job.state));
	assert_null(fingerprint_reason(fingerprint, runtime.peak_bytes));
	assert_string_equal(fingerprint_reason(fingerprint, runtime.cpu_s), "of a section");
}

TEST(an_overlap_that_is_not_known_is_printed_as_null)
{
	struct error error;
	AUTO_FINGERPRINT struct fingerprint *fingerprint =
		parse("{\"schema\": 1, \"wall_s\": 1, \"findings\": [{\"id\": "
		      "\"overlapping-access\"}, {\"id\": \"small-io\"}]}",
		      &error);
	AUTO_JSON json_t *json = fingerprint_to_json(fingerprint);
	const json_t *findings = json_at(json, "findings");

	assert_true(json_is_null(json_object_get(json_at(json_array_get(findings, 0), "evidence"),
						 "ranges_overlap")));
	assert_int_equal(json_object_size(json_at(json_array_get(findings, 1), "evidence")), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(two_keys_are_enough),
		cmocka_unit_test(a_wrong_value_is_named),
		cmocka_unit_test(a_reason_goes_only_to_what_is_null),
		cmocka_unit_test(a_key_that_gets_a_value_loses_its_reason),
		cmocka_unit_test(an_overlap_that_is_not_known_is_printed_as_null),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
