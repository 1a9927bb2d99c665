/* The findings about language runtimes, and the jobs that only look like their cases. */
#include "sampled_job.h"

#include "model/heap_options.h"

#define GIL_WAIT "job.py/work:4;python3.11/0x10;libc.so.6/pthread_cond_timedwait;libc.so.6/0x20"
#define R_LOOP "libR.so/Rf_eval;libR.so/0x100"

static void state_fact(struct sampled_job *job, const char *name, double number)
{
	array_push(&job->profile->facts, {.name = alloc_string(name), .number = number});
}

static void start(struct sampled_job *job, int cores, int threads)
{
	state_fact(job, "allocated_cores", cores);
	state_fact(job, "allocated_cpus", cores);
	state_fact(job, "memory_bytes", 16.0 * (1 << 30));
	job_process(job, NO_RANK);
	job->profile->processes.items->resident_bytes = 200 << 20;
	for (int id = 2; id <= threads; id++)
		array_push(&job->profile->threads,
			   {.id = id, .process = 1, .tid = 100 + id, .end_ns = STILL_RUNNING});
}

static void run_always(struct sampled_job *job, int32_t thread, double share, const char *stack)
{
	for (int bin = 0; bin < JOB_BINS; bin++)
		job_run(job, thread, bin, share, WORK_OTHER, stack);
}

static const struct fingerprint_finding *found(struct sampled_job *job, const char *id)
{
	const struct fingerprint *fingerprint = job_analyse(job);

	array_each (finding, &fingerprint->findings)
		if (!strcmp(finding->id, id))
			return finding;
	return NULL;
}

static double gil_cost_s(int cores, int threads, double running, const char *wait)
{
	JOB(job);

	start(&job, cores, threads);
	for (int thread = 1; thread <= threads; thread++) {
		run_always(&job, thread, running / threads, "job.py/work:4");
		for (int bin = 0; bin < JOB_BINS; bin++)
			job_wait(&job, thread, bin, bin + 1 - running / threads, CALL_LOCK, wait);
	}

	const struct fingerprint_finding *finding = found(&job, "gil");

	if (finding)
		assert_non_null(strstr(finding->summary, "work (job.py:4)"));
	return finding ? finding->cost_s : 0;
}

TEST(the_gil_costs_what_the_cores_would_have_saved)
{
	assert_between(gil_cost_s(2, 2, 1, GIL_WAIT), 4.9, 5.1);
	assert_between(gil_cost_s(64, 4, 1, GIL_WAIT), 7.4, 7.6);
	assert_between(gil_cost_s(10, 50, 1, GIL_WAIT), 8.9, 9.1);
	assert_between(gil_cost_s(1, 4, 1, GIL_WAIT), 0, 0);
}

TEST(a_side_thread_with_little_work_loses_nothing_to_the_gil)
{
	JOB(job);

	start(&job, 2, 2);
	run_always(&job, 1, 0.97, "job.py/work:4");
	run_always(&job, 2, 0.03, "queues.py/_feed:9");
	for (int bin = 0; bin < JOB_BINS; bin++)
		job_wait(&job, 2, bin, bin + 0.9, CALL_LOCK, GIL_WAIT);
	assert_null(found(&job, "gil"));
}

TEST(other_waits_are_not_for_the_gil)
{
	assert_between(gil_cost_s(2, 2, 1, "job.py/work:4;python3.11/0x10;libc.so.6/sem_wait"), 0,
		       0);
	assert_between(
		gil_cost_s(2, 2, 1,
			   "job.py/work:4;libtorch.so/0x10;libc.so.6/pthread_cond_timedwait"),
		0, 0);
	assert_between(gil_cost_s(2, 2, 0.4, GIL_WAIT), 0, 0);
}

/* The advice for a job that spends `share` of its time in one stack, and the rest in the other. */
static char *advice_for(const char *id, double share, const char *stack, const char *other)
{
	JOB(job);

	start(&job, 1, 1);
	run_always(&job, 1, share, stack);
	run_always(&job, 1, 1 - share, other);

	const struct fingerprint_finding *finding = found(&job, id);

	return finding ? alloc_printf("%s %s", finding->summary, finding->advice) : NULL;
}

static void assert_says(char *made, const char *words)
{
	AUTO_FREE char *text = made;

	if (!text_has_any(text, NAME_LIST(words)))
		fail_msg("no '%s' in '%s'", words, text ?: "");
}

static char *loop_advice(double share, const char *stack, const char *other)
{
	return advice_for("interpreted-code", share, stack, other);
}

TEST(the_advice_fits_the_loop)
{
	const char *rows = "job.py/main:3;site-packages/pandas/apply.py/apply_standard:9";

	assert_says(loop_advice(0.9, rows, "job.py/main:8"), "main (job.py:3)");
	assert_says(loop_advice(0.9, rows, "job.py/main:8"), "whole columns");
	assert_says(loop_advice(0.2, "job.py/f:3", "job.py/f:3;_multiarray_umath.so/0x10"),
		    "single items");
	assert_says(loop_advice(0.3, "job.py/f:3", "job.py/f:3;python3.11/0x10"),
		    "Replace the loop with NumPy");
	assert_says(loop_advice(0.1, R_LOOP ";libR.so/Rf_applyClosure;libR.so/0x300", R_LOOP),
		    "Rprof");
}

TEST(the_loop_in_r_is_where_the_evaluator_works)
{
	const char *loop = "job.R/<statement>:9;" R_LOOP ";libR.so/Rf_applyClosure";
	const char *call = "job.R/run:9;lib.R/step:4;" R_LOOP ";libR.so/Rf_applyClosure";
	const char *vectors = "job.R/sorted:2;" R_LOOP ";libR.so/0x200";

	assert_says(loop_advice(0.3, loop, vectors), "about 30% to the loop at job.R:9.");
	assert_says(loop_advice(0.9, call, loop),
		    "the loop at job.R:9 in run, mostly in the loop at lib.R:4 in step.");
	assert_says(loop_advice(0.05, loop, R_LOOP ";libR.so/Rf_applyClosure"), "Rprof");
}

TEST(a_callback_counts_against_the_run_without_its_imports)
{
	const char *callback =
		"job.py/main:3;site-packages/sklearn/tree.py/query:9;job.py/metric:7";

	assert_says(loop_advice(0.33, callback,
				"job.py/main:1;importlib._bootstrap.py/load:5;python3.11/0x10"),
		    "built-in");
	assert_null(loop_advice(0.33, callback, "job.py/main:8;libopenblas.so/0x10"));
}

TEST(samples_that_were_dropped_do_not_lower_a_cost)
{
	JOB(job);

	start(&job, 1, 1);
	run_always(&job, 1, 0.9, "job.py/main:3;site-packages/pandas/apply.py/apply_standard:9");
	run_always(&job, 1, 0.1, "job.py/main:8");
	array_push(&job.profile->facts, {.name = alloc_string("lost_samples"), .number = 750});
	array_each (sample, &job.profile->call_tree.samples)
		sample->ns /= 4;

	const struct fingerprint_finding *finding = found(&job, "interpreted-code");

	assert_between(finding ? finding->cost_s : 0, 8, 9.1);
}

TEST(drivers_imports_and_installed_tools_are_no_loops)
{
	const char *import = "job.py/main:1;importlib._bootstrap.py/load:5;site-packages/a.py/f:2";
	const char *tool = "bin/tool.py/main:1;site-packages/a.py/f:2";

	assert_null(loop_advice(0.03, "job.py/f:3", "job.py/f:3;_multiarray_umath.so/0x10"));
	assert_null(loop_advice(0.03, "job.py/f:3", "job.py/f:3;python3.11/0x10"));
	assert_null(loop_advice(0.9, import, "job.py/f:3"));
	assert_null(loop_advice(0.5, tool, tool));
	assert_null(loop_advice(0.05, R_LOOP ";libR.so/Rf_applyClosure", R_LOOP ";libR.so/0x200"));
}

TEST(a_stripped_collector_is_known_by_its_caller)
{
	const char *id = "garbage-collection";
	const char *in_python = "job.py/f:3;python3.11/_PyObject_GC_New;python3.11/0x10";

	assert_says(advice_for(id, 0.05, in_python, "job.py/f:3;python3.11/0x20;python3.11/0x10"),
		    "gc.set_threshold");
	assert_null(advice_for(id, 0.05, in_python, "job.py/f:3;python3.11/0x20"));
	assert_says(advice_for(id, 0.5, "libR.so/Rf_cons;libR.so/0x10", R_LOOP), "R_NSIZE");
	assert_says(advice_for(id, 0.5, "libR.so/R_gc;libR.so/0x10", R_LOOP), "Take gc() out");
	assert_says(advice_for(id, 0.5, "app/runtime.gcAssistAlloc", "app/main.f"), "GOGC=700");
}

/* The value of the variable to set, or else the advice. */
static char *java_remedy(const char *option, const char *variable, double node_bytes)
{
	JOB(job);
	struct profile_process *process;

	state_fact(&job, "memory_limit_bytes", node_bytes);
	start(&job, 2, 3);
	process = job.profile->processes.items;
	process->arguments = WORDS("java", (char *)option);
	words_add(&process->environment, variable);
	strcpy(job.profile->threads.items[1].name, "VM Thread");
	strcpy(job.profile->threads.items[2].name, "GC Thread#0");
	run_always(&job, 1, 0.4, "libjvm.so/0x10");
	run_always(&job, 2, 0.1, "libjvm.so/0x20");
	run_always(&job, 3, 0.5, "libjvm.so/0x30");

	const struct fingerprint_finding *finding = found(&job, "garbage-collection");

	assert_non_null(finding);
	assert_between(finding->cost_s, 2.5, 6);
	return alloc_string(finding->change.environment.count
				    ? finding->change.environment.items->value
				    : finding->advice);
}

TEST(the_heap_grows_within_the_limit)
{
	assert_made(java_remedy("-Xmx160m", "A=1", 8e9), "-Xmx640m");
	assert_made(java_remedy("-Xmx8g", "_JAVA_OPTIONS=-Xmx160m", 8e9), "-Xmx640m");
	assert_made(java_remedy("-Xmx160m", "JAVA_TOOL_OPTIONS=-Xmx8g", 8e9), "-Xmx640m");
	assert_made(java_remedy("-Xmx4g", "A=1", 8e9), "-Xms832m -Xmx4096m");
	assert_made(java_remedy("-Xmx160m", "A=1", 500 << 20), "-Xmx320m");
	assert_says(java_remedy("-Xmx160m", "A=1", 256 << 20), "raise that too");
	assert_says(java_remedy("-Xmx160m", "_JAVA_OPTIONS=...", 8e9), "java -Xmx640m");
}

TEST(only_the_options_of_the_heap_are_kept)
{
	assert_made(heap_options_of("_JAVA_OPTIONS=-Dpassword=x  -Xmx1g"),
		    "_JAVA_OPTIONS=-Xmx1g ...");
	assert_made(heap_options_of("NODE_OPTIONS=--max-old-space-size=9 "),
		    "NODE_OPTIONS=--max-old-space-size=9");
	assert_null(heap_options_of("OTHER=-Xmx1g"));
}

TEST(pickling_is_told_from_passing_a_buffer)
{
	const char *id = "pickled-messages", *other = "job.py/f:9;libblas.so/0x10";

	assert_says(advice_for(id, 0.4, "job.py/f:3;MPI.abi3.so/0x10;python3.11/0x20", other),
		    "f (job.py:3)");
	assert_null(advice_for(id, 0.4, "job.py/f:3;MPI.abi3.so/0x10;python3.11/PyObject_GetBuffer",
			       other));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_gil_costs_what_the_cores_would_have_saved),
		cmocka_unit_test(a_side_thread_with_little_work_loses_nothing_to_the_gil),
		cmocka_unit_test(other_waits_are_not_for_the_gil),
		cmocka_unit_test(the_advice_fits_the_loop),
		cmocka_unit_test(the_loop_in_r_is_where_the_evaluator_works),
		cmocka_unit_test(a_callback_counts_against_the_run_without_its_imports),
		cmocka_unit_test(samples_that_were_dropped_do_not_lower_a_cost),
		cmocka_unit_test(drivers_imports_and_installed_tools_are_no_loops),
		cmocka_unit_test(a_stripped_collector_is_known_by_its_caller),
		cmocka_unit_test(the_heap_grows_within_the_limit),
		cmocka_unit_test(only_the_options_of_the_heap_are_kept),
		cmocka_unit_test(pickling_is_told_from_passing_a_buffer),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
