#include "unit.h"

#include <string.h>

#include "base/alloc.h"
#include "capture/probes/backlog.h"

static void add_numbered(struct backlog *backlog, uint64_t number)
{
	static struct path_record record;

	record.base =
		(struct file_record){.type = RECORD_PATH,
				     .size = offsetof(struct path_record, text) + 1 + number % 9000,
				     .time_ns = number};
	memset(record.text, (uint8_t)number, 1 + number % 9000);
	backlog_add(backlog, &record.base);
}

static void take_block(struct backlog *backlog, uint64_t *expected)
{
	struct block *block = backlog_take(backlog);
	const struct file_record *record;

	for (size_t at = 0; (record = block_next(block, &at)); ++*expected) {
		assert_int_equal(record->time_ns, *expected);
		assert_int_equal(((const uint8_t *)record)[record->size - 1], (uint8_t)*expected);
	}
	backlog_recycle(backlog, block);
}

/* Long enough for the slots of the file to go round. */
TEST(records_leave_in_order_wherever_they_waited)
{
	CLEANUP(backlog_free) struct backlog backlog = {.max_in_memory = 2, .max_on_disk = 20};
	struct seed seed = {{3}};
	uint64_t added = 0, taken = 0;

	for (int round = 0; round < MAX_BLOCKS / 3; round++) {
		while (!backlog_is_full(&backlog))
			add_numbered(&backlog, added++);
		assert_int_equal(backlog.on_disk, 20);
		assert_true(backlog.count <= 22);
		for (int left = 1 + random_below(&seed, 8); left; left--)
			take_block(&backlog, &taken);
	}
	while (backlog.count)
		take_block(&backlog, &taken);
	assert_int_equal(taken, added);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(records_leave_in_order_wherever_they_waited),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
