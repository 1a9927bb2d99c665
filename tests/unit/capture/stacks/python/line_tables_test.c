#include "unit.h"

#include "base/alloc.h"
#include "capture/stacks/python/line_tables.h"

/*
 * Each version's table for one function, and what its PyCode_Addr2Line says of each instruction.
 * The function has a try block, a loop, a call over two lines and a gap of 200 lines.
 */
static const uint8_t lnotab[] = {0, 1, 2, 1, 8, 127, 0, 74, 4, 1, 2, 255, 10, 2, 14, 1};
static const int lnotab_lines[] = {2,	3,   3,	  3,   3,   204, 204, 205, 204, 204, 204,
				   204, 204, 206, 206, 206, 206, 206, 206, 206, 207, 207};
static const uint8_t linetable[] = {2,	 1, 8,	 1, 0,	 127, 4,  74, 2, 1, 6,	 255, 0,
				    129, 6, 182, 0, 127, 14,  76, 14, 1, 8, 128, 2,   255};
static const int linetable_lines[] = {2,   3,	3,   3,	  3,   204, 204, 205, 204, 204, 204,
				      3,   3,	3,   206, 206, 206, 206, 206, 206, 206, 207,
				      207, 207, 207, 207, 207, 207, 0,	 0,   0,   0,	206};
static const uint8_t locations[] = {
	128, 0,	 240, 2,  77,  3,   5, 13, 219, 17,  18,  136, 65,  244, 82, 6,	 0,   13,  14,
	136, 97, 216, 14, 15,  246, 3, 1,  13,	17,  243, 83,  6,   0,	 18, 19, 248, 244, 86,
	6,   0,	 12,  13, 244, 0,   1, 5,  13,	221, 8,	  12,  251, 240, 3,  1,	 5,   13,  250};
static const int locations_lines[] = {
	1,   2,	  3,   3,   3,	 3,   3,   204, 204, 204, 204, 204, 204, 205, 204, 204, 204,
	204, 204, 204, 204, 3,	 3,   3,   3,	0,   206, 206, 206, 206, 206, 206, 206, 206,
	206, 206, 207, 207, 207, 207, 207, 207, 0,   0,	  0,   0,   206, 0,   0,   0};

static const struct example {
	struct python_line_table table;
	const int *lines;
	size_t count;
} examples[] = {
	{{PYTHON_LNOTAB, lnotab, sizeof(lnotab), true, 1}, lnotab_lines, COUNT_OF(lnotab_lines)},
	{{PYTHON_LINETABLE, linetable, sizeof(linetable), true, 1},
	 linetable_lines,
	 COUNT_OF(linetable_lines)},
	{{PYTHON_LOCATIONS, locations, sizeof(locations), true, 1},
	 locations_lines,
	 COUNT_OF(locations_lines)},
};

TEST(each_instruction_has_the_line_that_cpython_gives)
{
	for (const struct example *example = examples; example < examples + 3; example++) {
		assert_int_equal(python_line_of(&example->table, -2), 1);
		for (size_t i = 0; i < example->count; i++)
			assert_int_equal(python_line_of(&example->table, 2 * i), example->lines[i]);
	}
}

TEST(a_table_that_was_cut_gives_the_right_line_or_none)
{
	for (const struct example *example = examples; example < examples + 3; example++) {
		struct python_line_table table = example->table;

		table.is_whole = false;
		while (table.size--) {
			for (size_t i = 0; i < example->count; i++) {
				int line = python_line_of(&table, 2 * i);

				assert_true(!line || line == example->lines[i]);
			}
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_instruction_has_the_line_that_cpython_gives),
		cmocka_unit_test(a_table_that_was_cut_gives_the_right_line_or_none),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
