#include "unit.h"

#include "deploy/config/variables.h"

TEST(a_value_is_put_in_once)
{
	AUTO_VARIABLES variable_list values = {0};

	variables_set(&values, "a", "${b} x");
	variables_set(&values, "b", "no");
	assert_made(variables_expand(&values, "${a}-${c}-$a-${1}"), "${b} x-${c}-$a-${1}");
}

TEST(a_reference_ends_with_its_name_or_its_brace)
{
	static const struct {
		const char *text;
		size_t length;
		bool is_unclosed;
	} rows[] = {{"$ab/c", 3, false}, {"${ab}c", 5, false}, {"${ab:-c}", 4, true}};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		struct variable_reference reference = variable_reference_at(rows[i].text);

		assert_made(reference.name, "ab");
		assert_int_equal(reference.length, rows[i].length);
		assert_int_equal(reference.is_unclosed, rows[i].is_unclosed);
	}
	assert_null(variable_reference_at("$1").name);
	assert_null(variable_reference_at("ab").name);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_value_is_put_in_once),
		cmocka_unit_test(a_reference_ends_with_its_name_or_its_brace),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
