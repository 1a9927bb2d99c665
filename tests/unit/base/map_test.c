#include "unit.h"

#include "base/map.h"

struct item {
	uint8_t key;
};

static struct map first_numbers(uint8_t count)
{
	struct map map = MAP_OF(struct item, key);

	for (uint8_t key = count; key; key--)
		map_obtain(&map, &key);
	return map;
}

TEST(a_loop_runs_in_order_and_may_remove_its_item)
{
	CLEANUP(map_clear) struct map map = first_numbers(9);
	int visited = 0;

	map_for_each (struct item, item, &map) {
		assert_int_equal(item->key, ++visited);
		map_remove(&map, item);
	}
	assert_int_equal(visited, 9);
	map_for_each (struct item, item, &map)
		fail();
}

TEST(break_ends_a_loop)
{
	CLEANUP(map_clear) struct map map = first_numbers(9);
	int visited = 0;

	map_for_each (struct item, item, &map)
		if (++visited == 3)
			break;
	assert_int_equal(visited, 3);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_loop_runs_in_order_and_may_remove_its_item),
		cmocka_unit_test(break_ends_a_loop),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
