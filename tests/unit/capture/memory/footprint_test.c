#include "unit.h"

#include <sys/param.h>

#include "capture/memory/footprint.h"

#define PAGE_BYTES 4096
#define PAGES(mebibytes) ((mebibytes) * (1LL << 20) / PAGE_BYTES)
#define assert_mebibytes(bytes, expected) assert_int_equal((bytes) >> 20, expected)

#define PROCESSES 6
#define REGIONS 8
#define REGION_PAGES PAGES(256)

static struct footprint footprint_on(long cpus, bool counts_pages)
{
	struct footprint footprint;

	footprint_init(&footprint);
	footprint.page_bytes = PAGE_BYTES;
	footprint.online_cpus = cpus;
	footprint.counts_pages = counts_pages;
	return footprint;
}

static struct record record_of(uint64_t process, uint64_t parent, int64_t time_ns, int64_t pages)
{
	return (struct record){.time_ns = time_ns,
			       .who = {.process = process, .parent = parent},
			       .allowed_cpus = 256,
			       .memory = {.anonymous = MAX(pages, 0), .page_table_bytes = 1}};
}

/* Processes that map whole regions, each a frame that knows how many map it. */
struct model {
	struct footprint footprint;
	struct seed seed;
	struct {
		uint64_t key, group;
		int *frames[REGIONS];
	} processes[PROCESSES];
	uint64_t last_key;
	int64_t now_ns, pages, lag_pages;
};

static int64_t resident_pages(struct model *model, int index)
{
	int64_t pages =
		(int64_t)random_below(&model->seed, 2 * model->lag_pages + 1) - model->lag_pages;

	for (int region = 0; region < REGIONS; region++)
		pages += model->processes[index].frames[region] ? REGION_PAGES : 0;
	return pages;
}

static void unmap(struct model *model, int **frame)
{
	if (*frame && !--**frame) {
		model->pages -= REGION_PAGES;
		free(*frame);
	}
	*frame = NULL;
}

static void start(struct model *model, int index, int parent)
{
	bool forks = model->processes[parent].key;
	uint64_t parent_key = model->processes[parent].key;

	model->processes[index] = model->processes[parent];
	model->processes[index].key = ++model->last_key;
	if (!forks)
		model->processes[index].group = model->last_key;
	for (int region = 0; region < REGIONS; region++)
		if (model->processes[index].frames[region])
			++*model->processes[index].frames[region];

	struct record record = record_of(model->last_key, parent_key, model->now_ns,
					 forks ? resident_pages(model, index) : 0);

	footprint_add(&model->footprint, &record, forks ? DESCENT_FORK : DESCENT_EXEC, false);
}

static void tell(struct model *model, int index, int64_t change, uint64_t faults, bool ends)
{
	struct footprint *footprint = &model->footprint;
	struct record record = record_of(model->processes[index].key, 0, model->now_ns,
					 resident_pages(model, index));
	struct pages_record own = {.base = {.time_ns = ++model->now_ns, .who = record.who},
				   .group = model->processes[index].group,
				   .changes = {.net = {change},
					       .rise = MAX(change, 0),
					       .fall = MAX(-change, 0),
					       .turnover = llabs(change)}};
	struct pages_record whole = {.base.time_ns = model->now_ns, .changes = own.changes};

	if (ends)
		footprint_end(footprint, record.who.process, record.time_ns);
	else
		footprint_update(footprint, &record, 1, faults);
	footprint_refresh(footprint);
	if (!footprint->counts_pages)
		return;
	footprint_count(footprint, &own);
	footprint_count(footprint, &whole);
}

static void end(struct model *model, int index)
{
	int64_t before = model->pages;

	for (int region = 0; region < REGIONS; region++)
		unmap(model, &model->processes[index].frames[region]);
	tell(model, index, model->pages - before, 0, true);
	model->processes[index].key = 0;
}

static void step(struct model *model)
{
	int index = random_below(&model->seed, PROCESSES), choice = random_below(&model->seed, 10);
	int **frame = &model->processes[index].frames[random_below(&model->seed, REGIONS)];
	int64_t before = model->pages;
	bool writes = choice > 3;

	model->now_ns++;
	if (!model->processes[index].key) {
		start(model, index, random_below(&model->seed, PROCESSES));
	} else if (!choice) {
		end(model, index);
		return;
	} else {
		unmap(model, frame);
		if (writes) {
			*frame = alloc_copy(&(int){1}, sizeof(int));
			model->pages += REGION_PAGES;
		}
	}
	tell(model, index, model->pages - before, writes * REGION_PAGES, false);
}

/* The hooks leave out the four pages of each exec, which last as long as its group. */
static int64_t pages_of_execs(const struct model *model)
{
	int64_t groups = 0;

	for (int index = 0; index < PROCESSES; index++) {
		bool is_first = model->processes[index].key;

		for (int other = 0; other < index; other++)
			is_first &= !model->processes[other].key ||
				    model->processes[other].group != model->processes[index].group;
		groups += is_first;
	}
	return model->footprint.counts_pages ? 4 * groups : 0;
}

static void play(long cpus, int64_t lag_pages, bool counts_pages)
{
	for (unsigned short seed = 0; seed < 30; seed++) {
		struct model model = {.footprint = footprint_on(cpus, counts_pages),
				      .seed = {{seed}},
				      .last_key = 1,
				      .lag_pages = lag_pages};
		const struct byte_range *held = &model.footprint.held;

		for (int steps = 0; steps < 200; steps++) {
			step(&model);
			assert_between((model.pages + pages_of_execs(&model)) * PAGE_BYTES,
				       held->least, held->most);
			assert_true(!counts_pages || held->least == held->most);
		}
		for (int index = 0; index < PROCESSES; index++)
			if (model.processes[index].key)
				end(&model, index);
		assert_int_equal(held->most, 0);
		footprint_free(&model.footprint);
	}
}

/* On 256 CPUs, each may hold back 512 pages of a process's size. */
TEST(counted_pages_are_exact_whatever_the_sizes_lag_by)
{
	play(256, 256 * 511LL, true);
}

TEST(without_the_count_the_truth_stays_in_the_range)
{
	play(2, 0, false);
}

TEST(without_the_count_the_lag_of_a_large_node_is_in_the_bound)
{
	CLEANUP(footprint_free) struct footprint footprint = footprint_on(256, false);
	struct record record = record_of(2, 0, 1, PAGES(1000));

	footprint.page_bytes = 64 << 10;
	record.memory.anonymous /= 16;
	footprint_add(&footprint, &record, DESCENT_FOUND, false);
	footprint_refresh(&footprint);
	assert_mebibytes(footprint.held.least, 1000);
	assert_mebibytes(footprint.held.most, 1000 + 8192);
}

/* The count is 300 MiB, and the size 100. Then the count changes by `net`, by way of `rise`. */
static struct footprint after_excess(int64_t rise, int64_t net)
{
	struct footprint footprint = footprint_on(2, true);
	struct record record = record_of(2, 0, 1, 0);
	struct pages_record own = {.base.who = record.who, .group = 2, .changes.net = {PAGES(300)}};

	footprint_add(&footprint, &record, DESCENT_EXEC, false);
	record.memory.anonymous = PAGES(100);
	footprint_update(&footprint, &record, 1, 0);
	footprint_count(&footprint, &own);
	footprint_count(&footprint, &(struct pages_record){.base.time_ns = 2});
	own.changes = (struct page_changes){.net = {net}, .rise = rise};
	footprint_count(&footprint, &own);
	footprint_count(&footprint,
			&(struct pages_record){.base.time_ns = 3, .changes = own.changes});
	return footprint;
}

TEST(a_count_that_has_drifted_is_held_to_the_size)
{
	CLEANUP(footprint_free) struct footprint footprint = after_excess(0, 0);

	assert_mebibytes(footprint.held.least, 100);
}

TEST(pages_that_are_unmapped_and_not_yet_freed_are_not_taken_off_twice)
{
	CLEANUP(footprint_free) struct footprint footprint = after_excess(PAGES(50), -PAGES(200));

	assert_mebibytes(footprint.peak, 350);
	assert_mebibytes(footprint.held.least, 100);
}

static int64_t held_after_reading(struct footprint *footprint, int64_t mebibytes)
{
	struct fork_group *group = map_find(&footprint->groups, &(uint64_t){2});

	group->reading = (__typeof__(group->reading)){mebibytes << 20, 0, 1};
	footprint_count(footprint, &(struct pages_record){.base.time_ns = 9});
	return footprint->held.least;
}

TEST(it_takes_two_readings_to_correct_the_count)
{
	CLEANUP(footprint_free) struct footprint footprint = after_excess(0, -PAGES(200));
	struct record child = record_of(3, 2, 4, PAGES(100));

	footprint_add(&footprint, &child, DESCENT_FORK, false);
	assert_mebibytes(held_after_reading(&footprint, 180), 100);
	assert_mebibytes(held_after_reading(&footprint, 100), 100);
	assert_mebibytes(held_after_reading(&footprint, 150), 100);
	assert_mebibytes(held_after_reading(&footprint, 160), 150);
}

TEST(skipped_hooks_widen_the_peak_as_far_as_the_sizes_allow)
{
	CLEANUP(footprint_free) struct footprint footprint = footprint_on(2, true);
	struct record parent = record_of(2, 0, 1, PAGES(100)),
		      child = record_of(3, 2, 1, PAGES(100));
	struct pages_record copies = {
		.base.who = child.who, .group = 2, .changes.net = {PAGES(30)}};

	footprint_add(&footprint, &parent, DESCENT_EXEC, false);
	footprint_add(&footprint, &child, DESCENT_FORK, false);
	footprint_count(&footprint, &copies);
	footprint_count(&footprint,
			&(struct pages_record){.base.time_ns = 2, .skipped_runs = PAGES(20)});
	assert_mebibytes(footprint.peak, 110);
	assert_mebibytes(footprint.total_bound, 150);
	footprint_count(&footprint,
			&(struct pages_record){.base.time_ns = 3, .skipped_runs = PAGES(900)});
	assert_mebibytes(footprint.total_bound, 200);
}

static int64_t peak_after(struct resident_memory before, struct resident_memory after)
{
	CLEANUP(footprint_free) struct footprint footprint = footprint_on(2, false);
	struct record record = record_of(2, 0, 1, 0);

	footprint_add(&footprint, &record, DESCENT_EXEC, false);
	record.memory = before;
	footprint_update(&footprint, &record, 1, 0);
	record.memory = after;
	footprint_update(&footprint, &record, 1, 0);
	footprint_refresh(&footprint);

	int64_t peak = footprint_take_peak(&footprint);

	footprint_update(&footprint, &record, 1, 0);
	footprint_refresh(&footprint);
	assert_int_equal(footprint_take_peak(&footprint), after.anonymous * PAGE_BYTES);
	return peak;
}

TEST(a_peak_between_records_is_found_once)
{
	struct resident_memory after = {
		.anonymous = PAGES(10), .file = PAGES(5), .peak = PAGES(85)};

	assert_mebibytes(peak_after((struct resident_memory){0}, after), 80);
}

TEST(a_peak_of_mapped_files_is_not_taken_for_memory)
{
	struct resident_memory before = {.anonymous = PAGES(10), .file = PAGES(900)};
	struct resident_memory after = {.anonymous = PAGES(10), .peak = PAGES(1010)};

	assert_mebibytes(peak_after(before, after), 10);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(counted_pages_are_exact_whatever_the_sizes_lag_by),
		cmocka_unit_test(without_the_count_the_truth_stays_in_the_range),
		cmocka_unit_test(without_the_count_the_lag_of_a_large_node_is_in_the_bound),
		cmocka_unit_test(a_count_that_has_drifted_is_held_to_the_size),
		cmocka_unit_test(pages_that_are_unmapped_and_not_yet_freed_are_not_taken_off_twice),
		cmocka_unit_test(it_takes_two_readings_to_correct_the_count),
		cmocka_unit_test(skipped_hooks_widen_the_peak_as_far_as_the_sizes_allow),
		cmocka_unit_test(a_peak_between_records_is_found_once),
		cmocka_unit_test(a_peak_of_mapped_files_is_not_taken_for_memory),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
