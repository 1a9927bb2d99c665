#include "sampled_job.h"

static void run(struct sampled_job *job, int bin, double time_s, const char *stack)
{
	job_run(job, 1, bin, time_s, WORK_SCALAR, stack);
}

static struct function_query of_part(enum part part)
{
	struct function_query query = ALL_FUNCTIONS;

	query.part = part;
	return query;
}

static struct function_query of_bin(int bin)
{
	struct function_query query = ALL_FUNCTIONS;

	memset(query.skips_bin, true, sizeof(query.skips_bin));
	query.skips_bin[bin] = false;
	return query;
}

TEST(inlined_calls_are_functions_and_recursion_counts_once)
{
	JOB(job);
	struct function_query by_line = ALL_FUNCTIONS;

	job_process(&job, NO_RANK);
	run(&job, 0, 0.5, "app/main:3;app/walk:10;app/walk:10;app/walk:11+step:20");
	run(&job, 1, 0.25, "app/main:3;app/walk:10;app/walk:12");
	run(&job, 2, 0.1, "app/main:4;app/step:21");
	job_analyse(&job);
	by_line.is_by_line = true;
	assert_made(job_pick(&job, ALL_FUNCTIONS, "name file self_s total_s"),
		    "'step' '/src/app.c' 0.6 0.6; 'walk' '/src/app.c' 0.25 0.75; "
		    "'main' '/src/app.c' 0.0 0.85");
	assert_made(job_pick(&job, by_line, "line self_s total_s"),
		    "20 0.5 0.5; 12 0.25 0.25; 21 0.1 0.1; 3 0.0 0.75; 10 0.0 0.75; 11 0.0 0.5; 4 "
		    "0.0 0.1");
}

TEST(code_without_a_name_is_never_given_one)
{
	JOB(job);

	job_process(&job, NO_RANK);
	run(&job, 0, 0.4, "cut;libz.so.1/0x1a0");
	run(&job, 0, 0.3, "[vdso]/0xffffffffffffffff");
	run(&job, 1, 0.1, "[generated code]/0x10");
	run(&job, 1, 0.1, "[generated code]/0x20");
	run(&job, 2, 0.1, "app/main");
	array_each (sample, &job.profile->call_tree.samples)
		sample->node = sample->from_ns > 2 * SECOND_NS ? 0 : sample->node;

	const struct fingerprint *fingerprint = job_analyse(&job);

	assert_made(pick_from(fingerprint, "functions", "name language share"),
		    "'libz.so.1+0x1a0' 'native' 0.4; '[vdso]' 'native' 0.3; '[generated code]' "
		    "'jit' 0.2; "
		    "'[unknown]' 'native' 0.1; '[cut]' 'native' 0.0");
	assert_between(fingerprint->stacks.unknown_share, 0.099, 0.101);
	assert_between(fingerprint->stacks.complete_share, 0.555, 0.556);
}

TEST(a_python_function_has_the_native_code_that_it_calls)
{
	JOB(job);

	job_process(&job, NO_RANK);
	run(&job, 0, 0.7,
	    "python3.11/Py_RunMain;fit.py/<module>:30;python3.11/0x51;fit.py/solve:12;"
	    "python3.11/PyObject_Call;libopenblas.so.0/dgemm_kernel");
	run(&job, 1, 0.2, "python3.11/Py_RunMain;fit.py/<module>:31;python3.11/PyNumber_Add");
	run(&job, 2, 0.1, "python3.11/Py_InitializeFromConfig");

	const struct fingerprint *fingerprint = job_analyse(&job);

	assert_made(pick_from(fingerprint, "functions", "name self_s own_s total_s"),
		    "'solve' 0.7 0.0 0.7; '<module>' 0.2 0.2 0.9; 'Py_InitializeFromConfig' 0.1 "
		    "0.1 0.1; "
		    "'dgemm_kernel' 0.0 0.7 0.7");
	assert_between(fingerprint->stacks.interpreted_share, 0.299, 0.301);
	assert_between(fingerprint->stacks.python_share, 0.899, 0.901);
}

TEST(a_wait_lies_in_the_bins_in_which_the_thread_was_blocked)
{
	JOB(job);

	job_process(&job, NO_RANK);
	run(&job, 0, 0.5, "app/work");
	job_wait(&job, 1, 0.5, 2.25, CALL_SLEEP, "app/nap");
	job_wait(&job, 1, 2.25, 3, CALL_SLEEP, "app/doze");
	job_wait(&job, 1, 3, 4, CALL_CHILD, "app/reap");
	job_analyse(&job);
	assert_made(job_pick(&job, of_part(PART_IDLE), "name self_s"), "'nap' 1.75; 'doze' 0.75");
	assert_made(job_pick(&job, of_bin(2), "name self_s"), "'doze' 0.75; 'nap' 0.25");
	/* The budget has no wait for a child, but the function's own timer would. */
	assert_made(job_pick(&job, of_bin(3), "name self_s"), "'reap' 1.0");
}

TEST(run_queue_wait_goes_to_what_the_thread_was_running)
{
	JOB(job);

	job_process(&job, NO_RANK);
	run(&job, 0, 0.3, "app/first");
	job_queue(&job, 1, 0, 0.5);
	run(&job, 1, 0.1, "app/second");
	job_queue(&job, 1, 2, 0.8);
	job_analyse(&job);
	assert_made(job_pick(&job, of_part(PART_CPU_WAIT), "name self_s"),
		    "'second' 0.8; 'first' 0.5");
	assert_made(job_pick(&job, of_bin(2), "name self_s"), "'second' 0.8");
}

TEST(run_queue_wait_without_running_delays_the_return_from_a_wait)
{
	JOB(job);

	job_process(&job, NO_RANK);
	job_wait(&job, 1, 0, 0.7, CALL_SLEEP, "app/nap");
	job_queue(&job, 1, 0, 0.3);
	run(&job, 1, 0.5, "app/work");
	run(&job, 2, 0.5, NULL);
	job_wait(&job, 1, 2.5, 2.6, CALL_SLEEP, "app/nap");
	job_queue(&job, 1, 2, 0.4);
	job_analyse(&job);
	assert_made(job_pick(&job, of_part(PART_CPU_WAIT), "name self_s"), "'work' 0.4; 'nap' 0.3");
}

TEST(thinned_samples_keep_their_own_weight)
{
	JOB(job);

	job_process(&job, NO_RANK);
	run(&job, 0, 0.1, "app/rare");
	run(&job, 0, 0.9, NULL);
	run(&job, 1, 0.5, "app/common");
	array_each (sample, &job.profile->call_tree.samples)
		sample->ns *= 2;
	job_analyse(&job);
	assert_made(job_pick(&job, ALL_FUNCTIONS, "name self_s"), "'common' 1.0; 'rare' 0.2");
}

TEST(a_sample_outside_its_rows_bins_takes_the_nearest)
{
	JOB(job);

	job_process(&job, NO_RANK);
	run(&job, 4, 0.5, "app/shifted");
	array_each (sample, &job.profile->call_tree.samples)
		sample->from_ns = sample->to_ns =
			(sample - job.profile->call_tree.samples.items) % 2 * job.profile->wall_ns;
	job_analyse(&job);
	assert_made(job_pick(&job, of_bin(4), "name self_s"), "'shifted' 0.5");
}

TEST(the_vector_share_is_null_where_it_cannot_be_told)
{
	JOB(job);

	job_process(&job, NO_RANK);
	job_run(&job, 1, 0, 0.6, WORK_VECTOR_256, "app/mixed");
	job_run(&job, 1, 0, 0.2, WORK_SCALAR, "app/mixed");
	job_run(&job, 1, 1, 0.5, WORK_UNSEEN, "app/undecoded");
	job_run(&job, 1, 1, 0.03, WORK_VECTOR_256, "app/brief");
	job_analyse(&job);
	assert_made(job_pick(&job, ALL_FUNCTIONS, "name vector_share"),
		    "'mixed' 0.75; 'undecoded' null; 'brief' null");
}

TEST(memory_time_goes_to_the_function_whose_data_is_far)
{
	JOB(job);
	struct seed seed = {{7, 7, 7}};

	job_process(&job, NO_RANK);
	job.profile->processes.items->resident_bytes = 1 << 30;
	run(&job, 0, 0.5, "app/far");
	run(&job, 0, 0.5, "app/near");
	for (int i = 0; i < 400; i++)
		array_push(&job.profile->address_samples,
			   {.thread = 1,
			    .time_ns = i * MILLISECOND_NS,
			    .near = 1,
			    .location = 1 + i % 2,
			    .pages = {i % 2 ? 0x100 : 0x100000 + random_below(&seed, 1 << 18)}});

	const struct fingerprint *fingerprint = job_analyse(&job);
	CLEANUP(function_table_free)
	struct function_table table = function_table_build(
		&job.details.code, (struct function_query[]){of_part(PART_MEMORY)});

	assert_string_equal(table.rows.items->name, "far");
	assert_between(table.rows.items->memory_s, 0.45, 0.5);
	assert_between(table.total_s / fingerprint->budget[PART_MEMORY], 0.999, 1.001);
}

TEST(a_rank_without_time_in_a_function_has_zero)
{
	JOB(job);
	struct function_query last = ALL_FUNCTIONS;

	for (int rank = 0; rank < 4; rank++)
		job_run(&job, job_process(&job, rank), 0, 0.2 * (1 + (rank + 2) % 4), WORK_SCALAR,
			"app/all");
	job_run(&job, 2, 1, 0.4, WORK_SCALAR, "app/one");
	assert_made(pick_from(job_analyse(&job), "functions", "ranks"),
		    "{'min_s':0.2,'mean_s':0.5,'max_s':0.8,'min_rank':2,'max_rank':1}; "
		    "{'min_s':0.0,'mean_s':0.1,'max_s':0.4,'min_rank':0,'max_rank':1}");
	last.rank = 3;
	assert_made(job_pick(&job, last, "name self_s"), "'all' 0.4");
}

TEST(callers_get_the_time_of_their_calls)
{
	JOB(job);
	struct function_query query = ALL_FUNCTIONS;

	job_process(&job, NO_RANK);
	run(&job, 0, 0.5, "app/main;app/often;app/ns::sort(int*);app/ns::sort(int*);app/swap");
	run(&job, 0, 0.2, "app/main;app/seldom;app/ns::sort(int*)");
	run(&job, 0, 0.3, "app/main;app/seldom;app/resort");
	job_analyse(&job);
	query.callers_of = "sort";
	assert_made(job_pick(&job, query, "name self_s total_s"),
		    "'often' 0.5 0.5; 'seldom' 0.2 0.2; 'main' 0.0 0.7");
}

TEST(the_innermost_frame_of_an_endless_stack_keeps_its_time)
{
	JOB(job);
	AUTO_FREE char *stack = alloc_zeroed(2 * MAX_PATH_DEPTH + 1, sizeof("app/down;"));
	char *end = stack;

	for (int i = 0; i < 2 * MAX_PATH_DEPTH; i++)
		end = stpcpy(end, "app/down;");
	stpcpy(end, "app/leaf");
	job_process(&job, NO_RANK);
	run(&job, 0, 1, stack);
	assert_made(pick_from(job_analyse(&job), "functions", "name self_s total_s"),
		    "'leaf' 1.0 1.0; 'down' 0.0 1.0");
	array_each (path, &job.details.code.tree.paths)
		assert_true(path->depth <= MAX_PATH_DEPTH);
}

TEST(too_few_samples_give_a_reason_unless_the_job_mostly_waited)
{
	JOB(brief);
	JOB(sleeper);

	job_process(&brief, NO_RANK);
	run(&brief, 0, 0.03, "app/main");
	assert_null(job_analyse(&brief)->functions.items);
	assert_non_null(strstr(fingerprint_reason(brief.fingerprint, functions), "too little CPU"));

	job_process(&sleeper, NO_RANK);
	run(&sleeper, 0, 0.03, "app/main");
	job_wait(&sleeper, 1, 1, 3, CALL_SLEEP, "app/nap");
	assert_made(pick_from(job_analyse(&sleeper), "functions", "name self_s"),
		    "'nap' 2.0; '[unknown]' 0.03");
}

static void add_random_bin(struct sampled_job *job, int32_t thread, int bin, struct seed *seed)
{
	static const char *const stacks[] = {"app/main;app/a", "app/main;app/a+b;app/a",
					     "cut;app/b", "app/main;libmpi.so.40/PMPI_Recv",
					     "x.py/f:1;app/b"};
	static const enum call calls[] = {CALL_SLEEP, CALL_FILE, CALL_LOCK, CALL_CHILD};

	for (int i = random_below(seed, 3); i > 0; i--)
		job_run(job, thread, bin, (1 + random_below(seed, 20)) / 100.0,
			random_below(seed, WORK_COUNT),
			stacks[random_below(seed, COUNT_OF(stacks))]);
	if (random_below(seed, 2))
		job_queue(job, thread, bin, random_below(seed, 200) / 1000.0);
	if (bin + 1 < JOB_BINS && random_below(seed, 2))
		job_wait(job, thread, bin + 0.8, bin + 1.2,
			 calls[random_below(seed, COUNT_OF(calls))],
			 stacks[random_below(seed, COUNT_OF(stacks))]);
}

TEST(functions_add_up_to_each_part_of_the_budget)
{
	struct seed seed = {{3, 1, 4}};

	for (int round = 0; round < 30; round++) {
		JOB(job);

		for (int rank = 0; rank <= round % 4; rank++) {
			int32_t thread = job_process(&job, round % 3 ? rank : NO_RANK);

			for (int bin = 0; bin < JOB_BINS; bin++)
				add_random_bin(&job, thread, bin, &seed);
		}

		const struct fingerprint *fingerprint = job_analyse(&job);

		for (enum part part = 0; part < PART_COUNT; part++) {
			struct function_query query = of_part(part);
			CLEANUP(function_table_free)
			struct function_table table =
				function_table_build(&job.details.code, &query);
			double excess_s = -fingerprint->budget[part] * fingerprint->budget_s;

			array_each (row, &table.rows) {
				excess_s += row->self_s;
				assert_between(row->total_s, row->self_s, table.total_s + 1e-5);
			}
			assert_between(excess_s, -1e-4, 1e-4);
		}
	}
}

TEST(a_function_named_with_and_without_its_file_is_one_row)
{
	JOB(job);

	job_process(&job, NO_RANK);
	run(&job, 0, 0.25, "app/solve");
	run(&job, 0, 0.5, "app/solve:3");
	run(&job, 1, 0.3, "app/step:1");
	run(&job, 1, 0.2, "app/step:1");
	run(&job, 1, 0.1, "app/step");
	text_set(&job.profile->call_tree.sources.items[2], "/src/other.c");
	job_analyse(&job);
	assert_made(job_pick(&job, ALL_FUNCTIONS, "name self_s"),
		    "'solve' 0.75; 'step' 0.3; 'step' 0.2; 'step' 0.1");
}

TEST(the_spread_over_ranks_is_that_of_every_rank)
{
	struct seed seed = {{4, 1, 8}};

	for (int round = 0; round < 100; round++) {
		JOB(job);
		int tenths[4], least = 0, most = 0;

		for (int rank = 0; rank < 4; rank++) {
			int32_t thread = job_process(&job, rank);

			tenths[rank] = random_below(&seed, 2) * (rank + 1);
			least = tenths[rank] < tenths[least] ? rank : least;
			most = tenths[rank] > tenths[most] ? rank : most;
			job_run(&job, thread, 0, 0.1, WORK_SCALAR, "app/main");
			job_run(&job, thread, 1, 0.1 * tenths[rank], WORK_SCALAR, "app/solve");
		}
		job_analyse(&job);
		array_each (row, &job.fingerprint->functions)
			if (!strcmp(row->name, "solve")) {
				assert_int_equal(row->ranks.min_rank, least);
				assert_int_equal(row->ranks.max_rank, most);
			}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(inlined_calls_are_functions_and_recursion_counts_once),
		cmocka_unit_test(code_without_a_name_is_never_given_one),
		cmocka_unit_test(a_python_function_has_the_native_code_that_it_calls),
		cmocka_unit_test(a_wait_lies_in_the_bins_in_which_the_thread_was_blocked),
		cmocka_unit_test(run_queue_wait_goes_to_what_the_thread_was_running),
		cmocka_unit_test(run_queue_wait_without_running_delays_the_return_from_a_wait),
		cmocka_unit_test(thinned_samples_keep_their_own_weight),
		cmocka_unit_test(a_sample_outside_its_rows_bins_takes_the_nearest),
		cmocka_unit_test(the_vector_share_is_null_where_it_cannot_be_told),
		cmocka_unit_test(memory_time_goes_to_the_function_whose_data_is_far),
		cmocka_unit_test(a_rank_without_time_in_a_function_has_zero),
		cmocka_unit_test(callers_get_the_time_of_their_calls),
		cmocka_unit_test(the_innermost_frame_of_an_endless_stack_keeps_its_time),
		cmocka_unit_test(too_few_samples_give_a_reason_unless_the_job_mostly_waited),
		cmocka_unit_test(functions_add_up_to_each_part_of_the_budget),
		cmocka_unit_test(a_function_named_with_and_without_its_file_is_one_row),
		cmocka_unit_test(the_spread_over_ranks_is_that_of_every_rank),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
