#include "scratch_profile.h"

#include <string.h>

#include "analysis/files/table.h"
#include "capture/files/files.h"

#define FOLDERS 3
#define NAMES 4
#define DESCRIPTORS 5
#define STEPS 3000

/* What a plain account by name would hold. */
struct world {
	struct files files;
	uint64_t bytes[FOLDERS][NAMES], total;
	struct {
		int folder, name;
		struct usage_record record;
	} open[DESCRIPTORS];
	uint32_t open_file_count;
};

static const struct profile_process process = {.id = 1};

/* A name below 0 stands for the folder itself. */
static void add_place(struct path_record *record, int folder, int name)
{
	struct path_location *place = &record->places[record->place_count];
	int start = record->place_count++ ? place[-1].starts[SEGMENT_COUNT] : 0;

	place->is_outside = true;
	place->starts[SEGMENT_GIVEN] = start;
	start += 1 + sprintf(record->text + start, name < 0 ? "/%d/" : "/%d/./%d", folder, name);
	for (int segment = SEGMENT_GIVEN + 1; segment <= SEGMENT_COUNT; segment++)
		place->starts[segment] = start;
}

static void open_anew(struct world *world, int descriptor, int folder, int name)
{
	struct usage_record *usage = &world->open[descriptor].record;
	struct path_record record = {.open_file = ++world->open_file_count};

	usage->is_last = true;
	files_take_usage(&world->files, usage);
	*usage = (struct usage_record){.open_file = record.open_file};
	world->open[descriptor].folder = folder;
	world->open[descriptor].name = name;
	add_place(&record, folder, name);
	files_take_path(&world->files, &record, &process);
}

static void write_some(struct world *world, int descriptor, uint64_t bytes)
{
	struct usage *usage = &world->open[descriptor].record.usage;

	usage->moved[OPERATION_WRITE].with[PATTERN_ANY].bytes += bytes;
	usage->time = (struct span){1, 2};
	world->bytes[world->open[descriptor].folder][world->open[descriptor].name] += bytes;
	world->total += bytes;
}

static void move_account(struct world *world, int folder, int name, int new_folder, int new_name)
{
	uint64_t bytes = world->bytes[folder][name];

	world->bytes[folder][name] = 0;
	world->bytes[new_folder][new_name] += bytes;
	for (int i = 0; i < DESCRIPTORS; i++) {
		if (world->open[i].folder == folder && world->open[i].name == name) {
			world->open[i].folder = new_folder;
			world->open[i].name = new_name;
		}
	}
}

static void rename_some(struct world *world, struct seed *seed, int folder, int name)
{
	struct path_record record = {.operation = OPERATION_RENAME};
	int new_folder = random_below(seed, FOLDERS),
	    new_name = name < 0 ? -1 : (int)random_below(seed, NAMES);

	add_place(&record, folder, name);
	add_place(&record, new_folder, new_name);
	files_take_path(&world->files, &record, &process);
	for (int i = 0; i < NAMES; i++)
		if (name < 0 || name == i)
			move_account(world, folder, i, new_folder, name < 0 ? i : new_name);
}

static struct profile *play(struct world *world, unsigned short number, size_t max_names)
{
	struct scratch_profile scratch = scratch_profile_create();
	struct seed seed = {{number}};

	files_init(&world->files, scratch.writer);
	world->files.tree.max_names = max_names;
	for (int step = 0; step < STEPS; step++) {
		int descriptor = step < DESCRIPTORS ? step : (int)random_below(&seed, DESCRIPTORS);
		int folder = random_below(&seed, FOLDERS), name = random_below(&seed, NAMES);
		int deed = step < DESCRIPTORS ? 0 : random_below(&seed, 100);

		if (deed < 30)
			open_anew(world, descriptor, folder, name);
		else if (deed < 80)
			write_some(world, descriptor, 1 + random_below(&seed, 1000));
		else if (deed < 90)
			files_take_usage(&world->files, &world->open[descriptor].record);
		else if (deed < 96)
			rename_some(world, &seed, folder, deed == 95 ? -1 : name);
		else
			files_save(&world->files);
	}
	for (int descriptor = 0; descriptor < DESCRIPTORS; descriptor++)
		files_take_usage(&world->files, &world->open[descriptor].record);
	files_save(&world->files);
	files_free(&world->files);
	return scratch_profile_read(&scratch);
}

static void check(unsigned short number, size_t max_names)
{
	AUTO_FREE struct world *world = alloc_zeroed(1, sizeof(*world));
	CLEANUP(profile_free) struct profile *profile = play(world, number, max_names);
	CLEANUP(file_table_free) struct file_table table;
	bool has_room = max_names > FOLDERS * (NAMES + 1);
	uint64_t total = 0;

	file_table_init(&table, profile);
	array_each (row, &table.rows) {
		AUTO_FREE char *path = file_path(&table, row->name);
		struct usage usage;

		file_row_usage(&table, row, &usage, NULL);

		uint64_t bytes = usage.moved[OPERATION_WRITE].with[PATTERN_ANY].bytes;

		total += bytes;
		if (has_room)
			assert_int_equal(bytes,
					 path[2] ? world->bytes[path[1] - '0'][path[3] - '0'] : 0);
	}
	assert_int_equal(total, world->total);
	assert_int_equal(profile_number(profile, "folded_names") == 0, has_room);
}

TEST(bytes_follow_their_file_through_any_renames_polls_and_saves)
{
	for (unsigned short number = 0; number < 20; number++)
		check(number, 1000);
}

TEST(a_full_tree_loses_no_byte)
{
	for (unsigned short number = 1; number < 12; number++)
		check(number, number);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(bytes_follow_their_file_through_any_renames_polls_and_saves),
		cmocka_unit_test(a_full_tree_loses_no_byte),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
