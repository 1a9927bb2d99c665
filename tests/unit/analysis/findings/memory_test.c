#include "sampled_job.h"

#include "base/units.h"

#define LINE 0x10000000
#define KERNEL "app/main:3;app/add:12"

static const struct fingerprint_finding *finding_of(struct sampled_job *job, const char *id)
{
	const struct fingerprint *fingerprint = job_analyse(job);

	array_each (finding, &fingerprint->findings)
		if (!strcmp(finding->id, id))
			return finding;
	return NULL;
}

static bool says(const struct fingerprint_finding *finding, const char *text)
{
	return finding && (strstr(finding->summary, text) || strstr(finding->advice, text));
}

static void set_fact(struct sampled_job *job, const char *name, double number)
{
	array_push(&job->profile->facts, {.name = alloc_string(name), .number = number});
}

/* Two threads, which each run for that share of the time and store where `address_of` says. */
static void store_in_pair(struct sampled_job *job, double busy,
			  uint64_t (*address_of)(int thread, int sample))
{
	struct profile *profile = job->profile;

	job_process(job, NO_RANK);
	array_push(&profile->threads, {.id = 2, .process = 1, .tid = 200, .end_ns = STILL_RUNNING});
	for (int bin = 0; bin < JOB_BINS; bin++)
		for (int thread = 1; thread <= 2; thread++)
			job_run(job, thread, bin, busy, WORK_OTHER, KERNEL);
	for (int sample = 0; sample < 2000; sample++)
		array_push(&profile->address_samples,
			   {.thread = sample % 2 + 1,
			    .time_ns = sample * (profile->wall_ns / 2000),
			    .stack = job_chain(job, KERNEL),
			    .location = profile->call_tree.locations.count,
			    .store = {address_of(sample % 2, sample), STORE_UPDATE, 0}});
}

static uint64_t own_word(int thread, int sample __attribute__((unused)))
{
	return LINE + 8 * thread;
}

static uint64_t own_line(int thread, int sample __attribute__((unused)))
{
	return LINE + 56 + 8 * thread;
}

static uint64_t one_word(int thread __attribute__((unused)), int sample __attribute__((unused)))
{
	return LINE;
}

/* The two halves of an array meet inside a line. */
static uint64_t own_half(int thread, int sample)
{
	return LINE + 8 * (thread * 1004 + sample * 7919 / 2 % 1004);
}

TEST(words_of_one_line_are_falsely_shared)
{
	JOB(job);

	store_in_pair(&job, 1, own_word);

	const struct fingerprint_finding *finding = finding_of(&job, "false-sharing");

	assert_true(says(finding, "add (app.c:12)") && says(finding, "alignas"));
	assert_true(isnan(finding->cost_s));
}

TEST(a_plain_store_counts_only_among_other_stores)
{
	for (int is_alone = 0; is_alone <= 1; is_alone++) {
		JOB(job);

		store_in_pair(&job, 1, own_word);
		array_each (sample, &job.profile->address_samples)
			sample->store.kind = is_alone ? STORE_PLAIN : STORE_AMONG_OTHERS;
		assert_int_equal(!finding_of(&job, "false-sharing"), is_alone);
	}
}

TEST(one_word_is_truly_shared)
{
	JOB(job);

	store_in_pair(&job, 1, one_word);
	assert_true(says(finding_of(&job, "false-sharing"), "true sharing"));
}

TEST(padding_chunks_and_taking_turns_are_harmless)
{
	JOB(padded);
	JOB(chunks);
	JOB(turns);

	store_in_pair(&padded, 1, own_line);
	store_in_pair(&chunks, 1, own_half);
	store_in_pair(&turns, 0.5, own_word);
	assert_null(finding_of(&padded, "false-sharing"));
	assert_null(finding_of(&chunks, "false-sharing"));
	assert_null(finding_of(&turns, "false-sharing"));
}

#define FREEING "app/main:4;libc.so.6/free;libc.so.6/munmap"
#define MAPPING_BY(name) "app/main:2;libc.so.6/" name ";libc.so.6/sysmalloc;libc.so.6/mmap"

struct churn {
	int64_t mapped_mib, touched_mib, resident_mib;
	int offset;	     /* of the faults in their pages */
	const char *mapping; /* the stack of that, if it was sampled */
	bool has_change;
};

static void run_in_kernel(struct sampled_job *job, int bin, double time_s, enum call call,
			  const char *stack)
{
	struct call_tree *tree = &job->profile->call_tree;
	size_t first = tree->samples.count;

	job_run(job, 1, bin, time_s, WORK_UNSEEN, stack);
	for (size_t i = first; i < tree->samples.count; i++)
		tree->samples.items[i].call = call;
}

static void churn_memory(struct sampled_job *job, const struct churn *churn)
{
	struct profile *profile = job->profile;

	job_process(job, NO_RANK);
	set_fact(job, "memory_bytes", 256 * GIB);
	profile->processes.items->resident_bytes = churn->resident_mib << 20;
	profile->threads.items->counters[COUNTER_MINOR_FAULTS] = 10000000;
	for (int bin = 0; bin < JOB_BINS; bin++) {
		run_in_kernel(job, bin, 0.8, CALL_FAULT, KERNEL);
		for (int i = 0; i < 50; i++) {
			uint64_t address =
				LINE + (churn->touched_mib * i / 50 << 20) + churn->offset;

			array_push(&profile->address_samples,
				   {.thread = 1,
				    .pages = {address / SAMPLED_PAGE_BYTES},
				    .location = profile->call_tree.locations.count,
				    .store.address = address});
		}
		run_in_kernel(job, bin, 0.1, CALL_OTHER, FREEING);
		array_push(&profile->address_samples,
			   {.thread = 1, .store.address = churn->mapped_mib << 20});
		if (churn->mapping)
			run_in_kernel(job, bin, 0.01, CALL_OTHER, churn->mapping);
	}
}

TEST(freed_memory_is_kept_only_on_evidence_that_it_is_harmless)
{
	static const struct churn cases[] = {
		{64, 64, 70, 0, NULL, true},
		{64, 64, 70, 1000, MAPPING_BY("malloc"), true},
		{64, 64, 70, 1000, NULL, false},
		{64, 64, 70, 0, MAPPING_BY("calloc"), false},
		{1024, 1024, 70, 0, MAPPING_BY("malloc"), false},
		{1024, 64, 2000, 0, NULL, false},
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		JOB(job);

		churn_memory(&job, &cases[i]);

		const struct fingerprint_finding *finding = finding_of(&job, "page-faults");

		assert_true(says(finding, "again and again"));
		assert_int_equal(says(finding, "MALLOC_MMAP_MAX_"), cases[i].has_change);
	}
}

/* It gains 100 MiB in each of its first seconds. */
static void grow_in(struct sampled_job *job, const char *stack, int growing_s, double limit_bytes)
{
	job_process(job, NO_RANK);
	set_fact(job, "exit_code", 0);
	set_fact(job, "memory_bytes", 256 * GIB);
	set_fact(job, "memory_limit_bytes", limit_bytes);
	for (int bin = 0; bin < JOB_BINS; bin++) {
		job_run(job, 1, bin, 1, WORK_OTHER, stack);
		job->profile->series[SERIES_MEMORY][bin] = fmin(bin + 1, growing_s) * 100 * MIB;
	}
}

static void grow(struct sampled_job *job, int growing_s, double limit_bytes)
{
	grow_in(job, KERNEL, growing_s, limit_bytes);
}

TEST(lost_time_comes_before_a_distant_limit)
{
	for (int is_near = 0; is_near <= 1; is_near++) {
		JOB(job);

		grow_in(&job, "job.py/main:3", JOB_BINS, is_near ? 2500 * MIB : 50 * GIB);

		const struct fingerprint *fingerprint = job_analyse(&job);

		assert_int_equal(fingerprint->findings.count, 2);
		assert_string_equal(fingerprint->findings.items[is_near].id, "interpreted-code");
		assert_string_equal(fingerprint->findings.items[!is_near].id, "memory-growth");
	}
}

TEST(growth_is_extrapolated_to_the_limit)
{
	JOB(job);

	grow(&job, JOB_BINS, 2500 * MIB);

	const struct fingerprint_finding *finding = finding_of(&job, "memory-growth");

	assert_true(says(finding, "100 MiB a second") && says(finding, "cgroup") &&
		    says(finding, "25.0 s"));
}

TEST(a_short_runs_growth_counts_if_it_is_large)
{
	for (int is_large = 0; is_large <= 1; is_large++) {
		JOB(job);
		double scale = is_large ? 1 : 0.1;

		grow(&job, JOB_BINS, scale * 50 * GIB);
		for (int bin = 0; bin < JOB_BINS; bin++)
			job.profile->series[SERIES_MEMORY][bin] *= scale;
		assert_int_equal(!!finding_of(&job, "memory-growth"), is_large);
	}
}

TEST(growth_that_ends_or_is_far_from_any_limit_is_harmless)
{
	JOB(loading);
	JOB(building);
	JOB(java);

	grow(&loading, 7, 1000 * MIB);
	grow(&building, JOB_BINS, NAN);
	grow(&java, JOB_BINS, 2500 * MIB);
	text_set(&java.profile->processes.items->program, "java");
	assert_null(finding_of(&loading, "memory-growth"));
	assert_null(finding_of(&building, "memory-growth"));
	assert_null(finding_of(&java, "memory-growth"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(words_of_one_line_are_falsely_shared),
		cmocka_unit_test(a_plain_store_counts_only_among_other_stores),
		cmocka_unit_test(one_word_is_truly_shared),
		cmocka_unit_test(padding_chunks_and_taking_turns_are_harmless),
		cmocka_unit_test(freed_memory_is_kept_only_on_evidence_that_it_is_harmless),
		cmocka_unit_test(lost_time_comes_before_a_distant_limit),
		cmocka_unit_test(growth_is_extrapolated_to_the_limit),
		cmocka_unit_test(a_short_runs_growth_counts_if_it_is_large),
		cmocka_unit_test(growth_that_ends_or_is_far_from_any_limit_is_harmless),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
