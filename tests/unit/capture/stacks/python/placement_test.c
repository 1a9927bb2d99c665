#include "unit.h"

#include <string.h>

#include "capture/stacks/python/placement.h"

#define FIRST_SP 0x10000
#define FRAME_BYTES 0x100
#define EVALUATOR_BYTES 0x180

/*
 * In `native`, E is the evaluator, C its cold part without a symbol, and n any other frame. In
 * `python`, a digit ends a run whose address is in that native frame, ? ends one without an
 * address, x ends one whose address is elsewhere, and . is any other frame. A final > marks a cut.
 */
static void check(const char *native, const char *python, const char *places)
{
	struct mixed_stack stack = {.native_is_complete = !strchr(native, '>'),
				    .python_is_complete = !strchr(python, '>')};
	uint64_t sp = FIRST_SP;
	char found[16] = "";

	for (; *native && *native != '>'; sp += *native++ == 'n' ? FRAME_BYTES : EVALUATOR_BYTES)
		array_push(&stack.native, {sp, &stack, *native == 'E'});
	for (; *python && *python != '>'; python++) {
		uint64_t entry = *python == '.'	  ? 0
				 : *python == '?' ? PYTHON_ENTRY_UNKNOWN
				 : *python == 'x' || !stack.native.items
					 ? 16 * FIRST_SP
					 : stack.native.items[*python - '0'].sp + 8;

		array_push(&stack.python, {.frame.entry = entry});
	}
	python_place_frames(&stack);
	for (size_t i = 0; i < stack.python.count; i++)
		found[i] = (char)('0' + stack.python.items[i].place);
	assert_string_equal(found, places);
	array_free(&stack.native);
	array_free(&stack.python);
}

TEST(an_address_needs_no_symbol)
{
	check("nnnnnn", "..1.4", "11144");
	check("nnnn", "02", "02");
}

TEST(runs_without_an_address_are_counted)
{
	check("nEnnEn", "??", "14");
	check("EnEnEn", "??", "24");
}

TEST(cold_code_is_known_by_its_frame_size_unless_too_much_has_it)
{
	check("nCnEnCn", "???", "135");
	check("nCnEnCn", "??", "33");
}

TEST(frames_outside_a_cut_native_stack_are_kept)
{
	check("nnn>", ".1.xx", "11333");
	check("nEn>", "???", "133");
	check(">", ".x", "00");
}

TEST(a_cut_run_goes_to_the_next_evaluator)
{
	check("nEnEn", "1..>", "133");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_address_needs_no_symbol),
		cmocka_unit_test(runs_without_an_address_are_counted),
		cmocka_unit_test(cold_code_is_known_by_its_frame_size_unless_too_much_has_it),
		cmocka_unit_test(frames_outside_a_cut_native_stack_are_kept),
		cmocka_unit_test(a_cut_run_goes_to_the_next_evaluator),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
