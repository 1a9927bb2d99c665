/* Jobs that are too large, or need file systems too rare, for the integration tests. */
#include "unit.h"

#include <errno.h>
#include <string.h>

#include "analysis/facts/processes.h"
#include "analysis/findings/files/rule.h"
#include "base/clock.h"

#define WALL_S 100
#define ROOT 1

static struct profile *new_job(const char *file_system)
{
	struct profile *job = alloc_zeroed(1, sizeof(*job));

	job->wall_ns = WALL_S * SECOND_NS;
	array_push(&job->names, {.is_directory = true, .text = alloc_string("")});
	array_push(&job->mounts, {ROOT, alloc_string(file_system), 1, alloc_string("/"), NULL});
	return job;
}

static void add_thread(struct profile *job, int64_t process)
{
	const struct profile_process *row = &job->processes.items[process - 1];
	int64_t id = job->threads.count + 1;

	array_push(
		&job->threads,
		{.id = id, .process = process, .start_ns = row->start_ns, .end_ns = row->end_ns});
}

/* The first is the parent of the others. */
static uint32_t add_process(struct profile *job, int64_t from_s, int64_t to_s)
{
	int64_t id = job->processes.count + 1;

	array_push(&job->processes, {id, id > 1, id, ORIGIN_FORK, from_s * SECOND_NS,
				     to_s * SECOND_NS, .program = alloc_string("test")});
	add_thread(job, id);
	return id;
}

static uint32_t add_file(struct profile *job)
{
	char *text = alloc_printf("file-%zu", job->names.count);

	array_push(&job->names, {.parent = ROOT, .was_opened = true, .text = text});
	return job->names.count;
}

static void add_use(struct profile *job, struct profile_use use, const struct usage *usage)
{
	use.packed_start = job->packed_uses.count;
	usage_pack(usage, &job->packed_uses);
	use.packed_size = job->packed_uses.count - use.packed_start;
	array_push(&job->uses, use);
}

/* One pass through the newest file, spread over the life of the process. */
static void add_pass(struct profile *job, uint32_t process, int direction,
		     struct transfer_totals effort)
{
	struct span life = process_life(job, process);
	struct usage usage = {.time = life, .shared_opens = 1};

	usage.moved[direction].with[PATTERN_ANY] = effort;
	if (effort.bytes <= effort.calls * SMALL_REQUEST_BYTES)
		usage.moved[direction].with[PATTERN_SMALL] = effort;
	usage.times[direction] = life;
	usage.ranges[direction].to = effort.bytes;
	USAGE_METADATA(&usage, OPERATION_OPEN) = (struct call_totals){1, 100 * MICROSECOND_NS};
	add_use(job, (struct profile_use){.name = job->names.count, .process = process}, &usage);
}

/* Frees the job. */
static struct fingerprint *findings_of(struct profile *job)
{
	struct fingerprint *fingerprint = fingerprint_new();
	AUTO_FREE struct process_class *processes =
		processes_classify(job, &(struct stack_classes){0});
	struct file_table table;

	file_table_init(&table, job);
	fingerprint->findings =
		findings_of_files(&table, processes, (double)job->wall_ns / SECOND_NS);
	file_table_free(&table);
	profile_free(&job);
	return fingerprint;
}

/* Of the job's only finding, or NAN where it has none. Frees the job. */
static double cost_s(struct profile *job, const char *id)
{
	AUTO_FINGERPRINT struct fingerprint *fingerprint = findings_of(job);

	if (!fingerprint->findings.count)
		return NAN;
	assert_int_equal(fingerprint->findings.count, 1);
	assert_string_equal(fingerprint->findings.items->id, id);
	return fingerprint->findings.items->cost_s;
}

static const struct transfer_totals tiny_requests = {1000000, 1000000, 8 * SECOND_NS, 0};
static const struct transfer_totals large_requests = {1024, 1 << 30, SECOND_NS, 0};

static struct profile *eight_readers(int64_t delay_s, bool have_own_files,
				     struct transfer_totals effort)
{
	struct profile *job = new_job("ext4");

	for (int i = 0; i < 8; i++) {
		if (have_own_files || !i)
			add_file(job);
		add_pass(job, add_process(job, i * delay_s, i * delay_s + 10), OPERATION_READ,
			 effort);
	}
	return job;
}

TEST(losses_add_up_only_where_they_follow_one_another)
{
	assert_between(cost_s(eight_readers(0, true, tiny_requests), "small-io"), 7.5, 8);
	assert_between(cost_s(eight_readers(10, true, tiny_requests), "small-io"), 61, 64);
}

TEST(threads_of_one_process_lose_their_time_at_once)
{
	struct profile *job = new_job("ext4");

	add_file(job);
	add_pass(job, add_process(job, 0, WALL_S), OPERATION_READ,
		 (struct transfer_totals){1000000, 1000000, 50 * SECOND_NS, 0});
	for (int i = 1; i < 5; i++)
		add_thread(job, 1);
	assert_between(cost_s(job, "small-io"), 9, 10);
}

/* Of small reads of one file, in a run of 10 s. */
static size_t findings_in(const char *folder, double loss_s)
{
	struct profile *job = new_job("ext4");

	job->wall_ns = 10 * SECOND_NS;
	array_push(&job->names,
		   {.parent = ROOT, .is_directory = true, .text = alloc_string(folder)});
	array_push(&job->names,
		   {.parent = ROOT + 1, .was_opened = true, .text = alloc_string("a")});
	add_pass(job, add_process(job, 0, 10), OPERATION_READ,
		 (struct transfer_totals){100000, 100000, loss_s * SECOND_NS, 0});

	AUTO_FINGERPRINT struct fingerprint *fingerprint = findings_of(job);

	return fingerprint->findings.count;
}

TEST(a_small_loss_and_an_interpreters_start_are_not_reported)
{
	assert_int_equal(findings_in("data", 0.3), 0);
	assert_int_equal(findings_in("data", 1), 1);
	assert_int_equal(findings_in("site-packages", 1), 0);
	assert_int_equal(findings_in("site-packages", 4), 1);
	assert_int_equal(findings_in("share/zoneinfo", 1), 0);
}

TEST(readers_side_by_side_repeat_nothing)
{
	assert_true(isnan(cost_s(eight_readers(0, false, large_requests), "repeated-read")));
	assert_between(cost_s(eight_readers(10, false, large_requests), "repeated-read"), 6.9, 7.1);
}

static double cost_of_waiting_s(const char *file_system)
{
	struct profile *job = new_job(file_system);

	add_file(job);
	add_pass(job, add_process(job, 0, WALL_S), OPERATION_READ,
		 (struct transfer_totals){1 << 18, 1 << 30, 0, 10 * SECOND_NS});
	return cost_s(job, "small-io");
}

TEST(large_requests_save_waiting_only_where_nothing_reads_ahead)
{
	assert_true(isnan(cost_of_waiting_s("ext4")));
	assert_between(cost_of_waiting_s("lustre"), 9, 10);
}

TEST(very_many_files_are_one_finding)
{
	struct profile *job = new_job("ext4");
	uint32_t process = add_process(job, 0, WALL_S);

	for (int i = 0; i < 100000; i++) {
		add_file(job);
		add_pass(job, process, OPERATION_WRITE, (struct transfer_totals){1, 100, 0, 0});
	}
	assert_between(cost_s(job, "many-small-files"), 9.7, 10);
}

TEST(very_many_writers_of_one_file_are_one_finding)
{
	struct profile *job = new_job("ext4");

	add_file(job);
	for (int i = 0; i < 10000; i++)
		add_pass(job, add_process(job, 0, 2), OPERATION_WRITE, large_requests);
	assert_between(cost_s(job, "overlapping-access"), 0.9, 1);
}

static struct profile *random_job(struct seed *seed)
{
	static const char *const types[] = {"ext4", "nfs4", "fuse.squashfuse", "fuse", "gpfs"};
	struct profile *job = new_job(types[random_below(seed, COUNT_OF(types))]);

	for (int i = 0; i < 4; i++)
		add_process(job, random_below(seed, WALL_S), random_below(seed, WALL_S));
	for (int i = 0; i < 12; i++) {
		uint32_t name = i % 4 ? job->names.count : add_file(job);
		struct usage usage = {0};

		for (size_t figure = 0; figure < USAGE_FIGURES; figure++)
			if (random_below(seed, 3))
				((__u64 *)&usage)[figure] =
					random_below(seed, 1ULL << random_below(seed, 62));
		add_use(job,
			(struct profile_use){name, 1 + i % 4, random_below(seed, 4) ? 0 : ENOENT, 0,
					     0},
			&usage);
	}
	return job;
}

TEST(any_figures_give_ranked_costs_within_the_run)
{
	struct seed seed = {{1, 2, 3}};
	AUTO_TEXT_LIST text_list seen = {0};

	for (int round = 0; round < 3000; round++) {
		AUTO_FINGERPRINT struct fingerprint *fingerprint = findings_of(random_job(&seed));
		double above_s = WALL_S;

		array_each (finding, &fingerprint->findings) {
			assert_between(finding->cost_s, 0, above_s + 1e-6);
			above_s = finding->cost_s;
			assert_in_range(finding->paths.count, 1, MOST_PATHS);
			if (!text_list_has(&seen, finding->id))
				text_list_add(&seen, finding->id);
		}
	}
	assert_true(seen.count >= 10);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(losses_add_up_only_where_they_follow_one_another),
		cmocka_unit_test(threads_of_one_process_lose_their_time_at_once),
		cmocka_unit_test(a_small_loss_and_an_interpreters_start_are_not_reported),
		cmocka_unit_test(readers_side_by_side_repeat_nothing),
		cmocka_unit_test(large_requests_save_waiting_only_where_nothing_reads_ahead),
		cmocka_unit_test(very_many_files_are_one_finding),
		cmocka_unit_test(very_many_writers_of_one_file_are_one_finding),
		cmocka_unit_test(any_figures_give_ranked_costs_within_the_run),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
