#include "scratch_profile.h"

#include <string.h>

#define CALLS 3000
#define NAMES 50
#define PROCESSES 300

struct replay {
	const struct trace_call *expected; /* or NULL */
	size_t count, most;
};

static struct trace_call random_call(struct seed *seed)
{
	struct trace_call call = {.operation = random_below(seed, OPERATION_COUNT)};

	call.tid = random_figure(seed) >> 33;
	call.name = 1 + random_below(seed, NAMES);
	call.open_file = random_figure(seed) >> 20;
	call.start_ns = random_figure(seed) >> 10;
	call.duration_ns = random_figure(seed) >> 10;
	call.offset = random_below(seed, 4) ? (int64_t)(random_figure(seed) >> 1) : NO_OFFSET;
	call.result = (int64_t)(random_figure(seed) >> 33) - 133;
	return call;
}

static void finish(struct scratch_profile *scratch)
{
	struct error error;

	for (int id = 1; id <= NAMES; id++)
		profile_put_name(scratch->writer, id, &(struct profile_name){.text = "name"});
	assert_true(profile_commit(scratch->writer, 0, &error));
	profile_close(scratch->writer);
}

static struct trace *open_trace(const struct scratch_profile *scratch)
{
	struct error error;
	struct trace *trace = trace_open(scratch->path, true, &error);

	assert_non_null(trace);
	return trace;
}

static bool check_call(const struct trace_call *call, void *context)
{
	struct replay *replay = context;

	assert_in_range(call->operation, 0, OPERATION_COUNT - 1);
	assert_in_range(call->name, 1, NAMES);
	assert_true(call->start_ns >= 0 && call->duration_ns >= 0 && call->offset >= NO_OFFSET);
	if (replay->expected) {
		const struct trace_call *expected = &replay->expected[replay->count];

		assert_int_equal(call->operation, expected->operation);
		assert_memory_equal(&call->tid, &expected->tid,
				    sizeof(*call) - offsetof(struct trace_call, tid));
	}
	return ++replay->count != replay->most;
}

TEST(calls_come_back_however_they_were_cut_into_chunks)
{
	static struct trace_call calls[CALLS];
	struct scratch_profile scratch = scratch_profile_create();
	struct seed seed = {{1, 6, 1}};
	struct trace_chunk chunk = {0};
	struct replay some = {calls, 0, 10}, all = {calls, 0, 0}, none = {0};
	struct error error;

	for (int i = 0; i < CALLS; i++) {
		calls[i] = random_call(&seed);
		trace_chunk_add(&chunk, &calls[i]);
		if (!random_below(&seed, 100) || i == CALLS - 1)
			profile_put_calls(scratch.writer, 1, &chunk);
	}
	finish(&scratch);

	CLEANUP(trace_close) struct trace *trace = open_trace(&scratch);

	assert_true(trace_each_call(trace, 1, check_call, &some, &error));
	assert_true(trace_each_call(trace, 1, check_call, &all, &error));
	assert_true(trace_each_call(trace, 2, check_call, &none, &error));
	assert_true(some.count == 10 && all.count == CALLS && none.count == 0);
	unlink(scratch.path);
}

TEST(a_stream_of_reads_takes_few_bytes_a_call)
{
	CLEANUP(trace_chunk_free) struct trace_chunk chunk = {0};

	for (int64_t i = 0; i < CALLS; i++)
		trace_chunk_add(&chunk, &(struct trace_call){OPERATION_READ, 123456, 1000, 1000,
							     2000 * i, 900, i << 20, 1 << 20});
	assert_in_range(chunk.bytes.count, CALLS, 11 * CALLS);
}

TEST(damaged_calls_are_refused_or_in_range)
{
	struct scratch_profile scratch = scratch_profile_create();
	struct seed seed = {{8, 0, 3}};
	struct error error;
	int refused = 0;

	for (int process = 1; process <= PROCESSES; process++) {
		struct trace_chunk chunk = {0};

		for (int i = 0; i < 5; i++) {
			struct trace_call call = random_call(&seed);

			trace_chunk_add(&chunk, &call);
		}

		size_t place = random_below(&seed, chunk.bytes.count);

		chunk.bytes.items[place] = random_below(&seed, 256);
		profile_put_calls(scratch.writer, process, &chunk);
	}
	finish(&scratch);
	for (int process = 1; process <= PROCESSES; process++) {
		CLEANUP(trace_close) struct trace *trace = open_trace(&scratch);

		if (trace_each_call(trace, process, check_call, &(struct replay){0}, &error))
			continue;
		assert_non_null(strstr(error.cause, "damaged"));
		refused++;
	}
	assert_in_range(refused, PROCESSES / 10, PROCESSES * 9 / 10);
	unlink(scratch.path);
}

static bool check_open_file(const struct trace_open_file *open_file, void *context)
{
	const struct trace_open_file **expected = context;

	assert_memory_equal(open_file, (*expected)++, sizeof(*open_file));
	return true;
}

TEST(open_files_come_back_by_id_until_one_makes_no_sense)
{
	static const struct trace_open_file open_files[] = {
		{1, 1, NAMES, 7, {.time = {5, 9}, .direct_calls = 3}},
		{1, 2, 1, 8, {.major_faults = 1}},
		{1, 3, 1, 8, {.time = {9, 5}}},
	};
	const struct trace_open_file *next = open_files;
	struct scratch_profile scratch = scratch_profile_create();
	struct error error;

	for (size_t i = COUNT_OF(open_files); i--;)
		profile_put_open_file(scratch.writer, &open_files[i]);
	finish(&scratch);

	CLEANUP(trace_close) struct trace *trace = open_trace(&scratch);

	assert_false(trace_each_open_file(trace, 1, check_open_file, &next, &error));
	assert_ptr_equal(next, open_files + 2);
	unlink(scratch.path);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(calls_come_back_however_they_were_cut_into_chunks),
		cmocka_unit_test(a_stream_of_reads_takes_few_bytes_a_call),
		cmocka_unit_test(damaged_calls_are_refused_or_in_range),
		cmocka_unit_test(open_files_come_back_by_id_until_one_makes_no_sense),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
