#include "unit.h"

#include <string.h>

#include "service/daemon/sanitize.h"

/* What an earlier record, perhaps another user's, has left in the ring. */
#define LEFTOVER 0xa5

static union any_record dirty, clean;

static void begin(unsigned type, size_t size)
{
	memset(&dirty, LEFTOVER, sizeof(dirty));
	memset(&dirty, 0, sizeof(struct record));
	dirty.header.type = type;
	dirty.header.size = size;
}

static void assert_clean_from(size_t first)
{
	sanitize_record(&clean, &dirty);
	assert_null(memchr(clean.bytes + first, LEFTOVER, clean.header.size - first));
}

TEST(a_sample_keeps_its_own_stack_and_no_leftovers)
{
	struct stack_record *sample = &dirty.stack;

	begin(RECORD_SAMPLE, sizeof(*sample));
	memset(sample, 0, offsetof(struct stack_record, stack));
	sample->base.type = RECORD_SAMPLE;
	sample->base.size = sizeof(*sample);
	memset(sample->object, LEFTOVER, sizeof(sample->object));
	memset(sample->code, LEFTOVER, sizeof(sample->code));
	memset(sample->red_zone, LEFTOVER, sizeof(sample->red_zone));
	strcpy(sample->object, "libm.so");
	memset(sample->stack, 7, sample->stack_bytes = 64);
	assert_clean_from(sizeof(struct record));
	assert_string_equal(clean.stack.object, "libm.so");
	assert_memory_equal(clean.stack.stack, sample->stack, 64);
}

TEST(a_part_of_a_stack_keeps_its_own_bytes_and_no_leftovers)
{
	struct stack_part_record *part = &dirty.stack_part;

	begin(RECORD_STACK_PART, sizeof(*part));
	memset(&part->base.cpu + 1, LEFTOVER, sizeof(struct record));
	part->kind = STACK_PART_MEMORY;
	part->stack_number = 1;
	part->address = 4096;
	memset(part->bytes, 7, part->byte_count = 64);
	assert_clean_from(0);
	assert_int_equal(clean.header.size, offsetof(struct stack_part_record, bytes) + 64);
	assert_memory_equal(clean.stack_part.bytes, part->bytes, 64);
}

TEST(a_programs_name_ends_clean)
{
	begin(RECORD_EXEC, sizeof(dirty.exec) + 4096);
	memset(&dirty.plain + 1, 0, sizeof(dirty.exec) - sizeof(dirty.plain));
	memset(dirty.exec.program, LEFTOVER, sizeof(dirty.exec.program));
	strcpy(dirty.exec.program, "/bin/ls");
	memcpy(dirty.exec.words, "ls\0-l", dirty.exec.argument_bytes = 6);
	assert_clean_from(sizeof(struct record));
	assert_memory_equal(clean.exec.words, "ls\0-l", 6);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_sample_keeps_its_own_stack_and_no_leftovers),
		cmocka_unit_test(a_part_of_a_stack_keeps_its_own_bytes_and_no_leftovers),
		cmocka_unit_test(a_programs_name_ends_clean),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
