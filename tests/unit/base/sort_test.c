#include "unit.h"

#include "base/array.h"
#include "base/sort.h"

struct keyed_item {
	uint64_t key, place;
};

static uint64_t key_of(const void *item)
{
	return ((const struct keyed_item *)item)->key;
}

static int compare_items(const void *first, const void *second)
{
	const struct keyed_item *a = first, *b = second;

	return ORDER(a->key, b->key) ?: ORDER(a->place, b->place);
}

TEST(the_order_is_that_of_qsort_and_ties_keep_their_places)
{
	struct seed seed = {1};

	for (size_t count = 0; count < 600; count++) {
		ARRAY(struct keyed_item) items = {0}, expected = {0};
		uint64_t mask = random_figure(&seed);

		mask <<= random_below(&seed, 64);
		for (size_t i = 0; i < count; i++)
			array_push(&expected,
				   *array_push(&items, {random_figure(&seed) & mask, i}));
		array_sort(&expected, compare_items);
		array_sort_by_key(&items, key_of);
		for (size_t i = 0; i < count; i++)
			assert_int_equal(items.items[i].place, expected.items[i].place);
		array_free(&items);
		array_free(&expected);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_order_is_that_of_qsort_and_ties_keep_their_places),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
