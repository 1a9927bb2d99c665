#include "unit.h"

#include "base/text_index.h"

TEST(texts_are_numbered_by_their_first_appearance)
{
	AUTO_TEXT_INDEX struct text_index index = {0};

	assert_false(text_index_has(&index, "b"));
	assert_int_equal(text_index_add(&index, "b"), 0);
	assert_int_equal(text_index_add(&index, ""), 1);
	assert_int_equal(text_index_add(&index, "a"), 2);
	assert_int_equal(text_index_add(&index, "b"), 0);
	assert_true(text_index_has(&index, "") && index.count == 3);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(texts_are_numbered_by_their_first_appearance),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
