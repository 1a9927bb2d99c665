#include "unit.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "capture/stacks/mappings.h"
#include "capture/stacks/unwind_table.h"

struct library_copy {
	int file;
	off_t size;
	uint64_t function; /* the file offset of the first instruction of one */
};

static struct library_copy copy_cmocka(void)
{
	uint64_t address = (uint64_t)_cmocka_run_group_tests;
	struct mappings mappings = {0};

	mappings_read(&mappings, getpid());

	const struct mapping *mapping = mappings_find(&mappings, address, 0);
	AUTO_CLOSE int original = open(mapping->path, O_RDONLY | O_CLOEXEC);
	struct library_copy copy = {memfd_create("library", MFD_CLOEXEC),
				    lseek(original, 0, SEEK_END),
				    address - mapping->start + mapping->file_offset};

	assert_int_equal(sendfile(copy.file, original, &(off_t){0}, copy.size), copy.size);
	mappings_free(&mappings);
	return copy;
}

TEST(at_a_functions_entry_the_frame_is_at_the_stack_pointer)
{
	struct library_copy copy = copy_cmocka();
	struct unwind_table *table = unwind_table_open(copy.file);

	close(copy.file);

	struct frame_rule rule = unwind_table_rule(table, copy.function);

	assert_true(rule.known);
	assert_int_equal(rule.base_register, DWARF_STACK_POINTER);
	assert_in_range(rule.base_offset, 0, 8);
	unwind_table_close(table);
}

TEST(a_file_that_is_truncated_while_in_use_gives_no_rule)
{
	struct library_copy copy = copy_cmocka();
	struct unwind_table *table = unwind_table_open(copy.file);

	assert_int_equal(ftruncate(copy.file, 0), 0);
	assert_false(unwind_table_rule(table, copy.function).known);
	/* Missing code rules nothing out. */
	assert_true(unwind_table_is_after_call(table, copy.function));
	unwind_table_close(table);
	close(copy.file);
}

/* The sanitizers judge this one too. */
TEST(a_damaged_file_costs_only_some_of_its_rules)
{
	int known = 0, unknown = 0;

	for (unsigned short round = 0; round < 60; round++) {
		struct seed seed = {{round, 7, 8}};
		struct library_copy copy = copy_cmocka();

		for (int i = 0; i < 10 * round; i++)
			assert_int_equal(
				pwrite(copy.file, &(char){(char)random_below(&seed, 256)}, 1,
				       random_below(&seed, i % 100 == 99 ? 1024 : copy.size)),
				1);

		struct unwind_table *table = unwind_table_open(copy.file);

		for (int i = 0; i < 100; i++)
			unwind_table_rule(table, random_below(&seed, copy.size));
		*(unwind_table_rule(table, copy.function).known ? &known : &unknown) += 1;
		unwind_table_close(table);
		close(copy.file);
	}
	assert_true(known > unknown);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(at_a_functions_entry_the_frame_is_at_the_stack_pointer),
		cmocka_unit_test(a_file_that_is_truncated_while_in_use_gives_no_rule),
		cmocka_unit_test(a_damaged_file_costs_only_some_of_its_rules),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
