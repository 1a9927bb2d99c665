#include "unit.h"

#include <string.h>
#include <unistd.h>

#include "bpf/python_layouts.h"
#include "capture/stacks/python/cold_pages.h"

#define MINOR 12
#define CODE_TYPE 0x100000

/* A code object and its texts, in this process's own memory. */
static struct {
	uint64_t code[32], name[8], lines[8];
} memory;

static void make_code(const char *name, int first_line)
{
	const struct python_layout *layout = python_layout_of(MINOR);

	memory.name[PYTHON_OBJECT_LENGTH / 8] = strlen(name);
	memory.name[PYTHON_STR_STATE / 8] = PYTHON_STR_COMPACT | PYTHON_STR_ASCII | 1 << 2;
	memcpy((char *)memory.name + layout->ascii_data, name, strlen(name) + 1);
	memory.code[PYTHON_OBJECT_TYPE / 8] = CODE_TYPE;
	memory.code[layout->code_name / 8] = (uintptr_t)memory.name;
	memory.code[layout->code_file / 8] = (uintptr_t)memory.name;
	memory.code[layout->code_lines / 8] = (uintptr_t)memory.lines;
	memcpy((char *)memory.code + layout->code_first_line, &first_line, sizeof(first_line));
}

/* A thread id of 0 stands for a process that cannot be read. */
static uint64_t identify(struct python_cold_pages *pages, struct python_codes *codes, pid_t thread,
			 uint64_t process, struct python_frame frame)
{
	static uint64_t now_ns;
	struct record record = {.time_ns = now_ns += 1000000000,
				.who = {.process = process, .tid = thread}};
	struct python_frames_part part = {.minor = MINOR, .code_type = CODE_TYPE};

	frame.code_address = (uintptr_t)memory.code;
	return python_identify_code(pages, &record, &part, &frame, codes);
}

TEST(code_that_the_probes_could_not_read_is_read_from_the_process)
{
	CLEANUP(python_cold_pages_free) struct python_cold_pages pages = {0};
	CLEANUP(python_codes_free) struct python_codes codes;
	const struct python_frame cold = {0};

	python_codes_init(&codes);
	make_code("first", 1);

	uint64_t first = identify(&pages, &codes, getpid(), 1, cold);

	assert_true(python_codes_are_complete(&codes, first));
	make_code("other", 1);
	assert_int_not_equal(identify(&pages, &codes, getpid(), 1, cold), first);
	/* A real shape is odd, so this stands for a code object that has been replaced. */
	assert_int_equal(
		identify(&pages, &codes, getpid(), 1, (struct python_frame){.code_shape = 2}), 0);
}

TEST(without_access_only_what_was_seen_at_that_address_is_used)
{
	CLEANUP(python_cold_pages_free) struct python_cold_pages pages = {0};
	CLEANUP(python_codes_free) struct python_codes codes;

	python_codes_init(&codes);
	assert_int_equal(identify(&pages, &codes, 0, 1, (struct python_frame){0}), 0);
	identify(&pages, &codes, 0, 1, (struct python_frame){.code = 77, .code_shape = 5});
	assert_int_equal(identify(&pages, &codes, 0, 1, (struct python_frame){0}), 77);
	assert_int_equal(identify(&pages, &codes, 0, 2, (struct python_frame){0}), 0);
	assert_int_equal(identify(&pages, &codes, 0, 1, (struct python_frame){.code_shape = 7}), 0);
	assert_int_equal(identify(&pages, &codes, 0, 2, (struct python_frame){.code_shape = 5}),
			 77);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(code_that_the_probes_could_not_read_is_read_from_the_process),
		cmocka_unit_test(without_access_only_what_was_seen_at_that_address_is_used),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
