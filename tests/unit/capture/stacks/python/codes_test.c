#include "scratch_profile.h"

#include <string.h>

#include "capture/stacks/python/codes.h"

static void send(struct python_codes *codes, struct python_text_part piece, const void *bytes,
		 size_t size)
{
	static struct stack_part_record part;

	memcpy(piece.bytes, bytes, size);
	memcpy(part.bytes, &piece, sizeof(piece));
	part.byte_count = offsetof(struct python_text_part, bytes) + size;
	python_codes_take(codes, &part);
}

static void send_code(struct python_codes *codes, uint64_t code)
{
	for (int text = 0; text < PYTHON_TEXTS; text++)
		send(codes, (struct python_text_part){code, 7, text, 1, 0, 2, {0}}, "ab", 2);
}

TEST(a_name_is_used_only_once_all_of_it_has_come)
{
	static const uint32_t name[] = {'f', 0xe9, 0x6570, 0x1d70b, 0xdc80, 0};
	struct scratch_profile scratch = scratch_profile_create();
	CLEANUP(locations_free) struct locations locations = {.writer = scratch.writer};
	CLEANUP(python_codes_free) struct python_codes codes;
	struct python_text_part start = {1, 7, PYTHON_TEXT_NAME, 4, 0, sizeof(name), {0}};
	struct python_text_part rest = start;
	const struct python_frame frame = {.code = 1, .instruction = -1};

	python_codes_init(&codes);
	rest.offset = 8;
	send(&codes, rest, name + 2, sizeof(name) - 8);
	assert_int_equal(python_codes_locate(&codes, &frame, 9, &locations), LOCATION_CUT);
	send(&codes, start, name, 8);
	send(&codes, start, name, 8);
	assert_int_equal(python_codes_locate(&codes, &frame, 9, &locations), LOCATION_CUT);
	send(&codes, rest, name + 2, sizeof(name) - 8);
	assert_int_equal(python_codes_locate(&codes, &frame, 9, &locations), 1);

	CLEANUP(profile_free) struct profile *profile = scratch_profile_read(&scratch);

	assert_string_equal(profile->call_tree.functions.items[0].name,
			    "f\u00e9\u6570\U0001d70b\ufffd\ufffd");
	assert_int_equal(profile->call_tree.lines.items[0].line, 7);
}

TEST(code_in_use_outlasts_a_flood_of_other_code)
{
	CLEANUP(python_codes_free) struct python_codes codes;

	python_codes_init(&codes);
	for (uint64_t code = 1; code < 30000; code++) {
		send_code(&codes, code);
		assert_true(python_codes_are_complete(&codes, 1));
	}
	assert_false(python_codes_are_complete(&codes, 2));
	assert_between(codes.recent.count + codes.older.count, 4000, 10000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_name_is_used_only_once_all_of_it_has_come),
		cmocka_unit_test(code_in_use_outlasts_a_flood_of_other_code),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
