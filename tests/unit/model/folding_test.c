#include "scratch_profile.h"

#include <string.h>

#include "analysis/files/table.h"
#include "model/folding.h"

#define NAMES 3000
#define HEAVY_EVERY 300
#define HEAVY_BYTES (8 << 20)

/* A random tree in which each name is its id, and has that many bytes written unless it is heavy.
 */
static uint64_t write_tree(struct profile_writer *writer, struct seed *seed)
{
	uint64_t total = 0;

	profile_put_number(writer, "folded_names", 0);
	profile_put_name(writer, 1, &(struct profile_name){.text = ""});
	for (uint32_t id = 2; id <= NAMES; id++) {
		AUTO_FREE char *text = alloc_printf("%u", id);
		struct usage usage = {0};

		total += usage.moved[OPERATION_WRITE].with[PATTERN_ANY].bytes =
			id % HEAVY_EVERY ? id : HEAVY_BYTES;
		profile_put_name(writer, id,
				 &(struct profile_name){.parent = 1 + random_below(seed, id - 1),
							.renamed_from = random_below(seed, NAMES),
							.text = text});
		profile_add_use(writer, &(struct profile_use){.name = id, .process = 1}, &usage);
	}
	return total;
}

static void check(const struct profile *profile, uint64_t total)
{
	CLEANUP(file_table_free) struct file_table table;
	size_t heavy = 0;

	file_table_init(&table, profile);
	array_each (row, &table.rows) {
		uint64_t id = strtoull(file_name(&table, row->name)->text, NULL, 10);
		struct usage usage;

		file_row_usage(&table, row, &usage, NULL);

		uint64_t bytes = usage.moved[OPERATION_WRITE].with[PATTERN_ANY].bytes;

		total -= bytes;
		heavy += id && id % HEAVY_EVERY == 0;
		if (id)
			assert_int_equal(bytes, id % HEAVY_EVERY ? id : HEAVY_BYTES);
	}
	assert_int_equal(total, 0);
	assert_int_equal(heavy, NAMES / HEAVY_EVERY);
}

TEST(totals_and_heavy_files_outlast_any_folding)
{
	for (unsigned short round = 1; round <= 8; round++) {
		struct scratch_profile scratch = scratch_profile_create();
		uint64_t total = write_tree(scratch.writer, &(struct seed){{round}});
		size_t max_names = 50 * round * round;
		struct error error;

		assert_true(profile_commit(scratch.writer, 0, &error));
		profile_close(scratch.writer);

		CLEANUP(profile_free)
		struct profile *profile = folding_read(scratch.path, max_names, &error);

		unlink(scratch.path);
		assert_non_null(profile);
		assert_int_equal(profile_number(profile, "folded_names") > 0, max_names < NAMES);
		assert_true(profile->names.count < 2 * max_names + 100);
		check(profile, total);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(totals_and_heavy_files_outlast_any_folding),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
