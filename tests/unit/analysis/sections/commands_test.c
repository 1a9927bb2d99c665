#include "scene.h"

#include <signal.h>

#include "analysis/facts/processes.h"
#include "analysis/facts/program_names.h"
#include "analysis/sections/commands.h"
#include "base/text.h"
#include "base/units.h"
#include "model/command_line.h"
#include "report/redact.h"

#define SECOND_NS 1000000000LL
#define JOB_S 100
#define JOB(name) CLEANUP(profile_free) struct profile *(name) = job_new()

static struct profile *job_new(void)
{
	struct profile *job = alloc_zeroed(1, sizeof(*job));

	job->wall_ns = JOB_S * SECOND_NS;
	job->bin_ns = SECOND_NS;
	job->bins = JOB_S + 1;
	array_push(&job->facts, {.name = alloc_string("mapped_file_bytes"), .number = 2 * MIB});
	for (int bin = 0; bin < PROFILE_MAX_BINS; bin++)
		job->series[SERIES_MEMORY][bin] = 0;
	return job;
}

static struct profile_process *row(struct profile *job, int64_t id)
{
	return &job->processes.items[id - 1];
}

struct life {
	double from_s, to_s, cpu_s;
};

static int64_t add(struct profile *job, int64_t parent, enum origin origin, const char *program,
		   struct life life)
{
	int64_t id = job->processes.count + 1;
	struct profile_process process = {
		.id = id,
		.parent = parent,
		.pid = origin == ORIGIN_EXEC ? row(job, parent)->pid : id,
		.origin = origin,
		.start_ns = life.from_s * SECOND_NS,
		.end_ns = life.to_s * SECOND_NS,
		.program = alloc_string(program),
	};

	array_push(&job->processes, process);
	array_push(&job->threads, {.id = id, .process = id})->counters[COUNTER_CPU_NS] =
		life.cpu_s * SECOND_NS;
	return id;
}

static int64_t forked(struct profile *job, int64_t parent, struct life life)
{
	return add(job, parent, ORIGIN_FORK, row(job, parent)->program, life);
}

/* The process replaces its program. With no parent, it is a recording's first. */
static int64_t execs(struct profile *job, int64_t parent, const char *line, struct life life)
{
	CLEANUP(text_list_free) text_list words = {0};
	const char *flaw;

	assert_true(command_line_split(line, &words, &flaw));

	int64_t id = add(job, parent, parent ? ORIGIN_EXEC : ORIGIN_FOUND, words.items[0], life);

	array_each (word, &words)
		words_add(&row(job, id)->arguments, *word);
	return id;
}

static int64_t starts(struct profile *job, int64_t parent, const char *line, struct life life)
{
	return execs(job, forked(job, parent, (struct life){life.from_s, life.from_s, 0}), line,
		     life);
}

#define LIFE(...) ((struct life){__VA_ARGS__})
#define WHOLE_JOB LIFE(0, JOB_S, 0)

static struct fingerprint *describe(const struct profile *job)
{
	AUTO_FREE struct process_class *classes =
		processes_classify(job, &(struct stack_classes){0});
	AUTO_FREE const char **programs = program_names_find(job);
	struct fingerprint *fingerprint = fingerprint_new();

	describe_commands(job, classes, programs, fingerprint);
	return fingerprint;
}

static char *steps(const struct profile *job, const char *keys)
{
	AUTO_FINGERPRINT struct fingerprint *fingerprint = describe(job);

	return pick_from(fingerprint, "commands", keys);
}

TEST(wrappers_and_shells_are_looked_through)
{
	JOB(job);
	int64_t script = execs(job, 0, "bash job.sh", WHOLE_JOB);
	int64_t env = starts(job, script, "env A=1 mytimer -v solve 3", LIFE(1, 1, 0));
	int64_t timer = execs(job, env, "mytimer -v solve 3", LIFE(1, 11, 0));
	int64_t solve = starts(job, timer, "solve 3", LIFE(1, 11, 2));
	int64_t pipe = starts(job, script, "sh -c 'cat a | gzip'", LIFE(20, 30, 0));

	forked(job, solve, LIFE(2, 10, 8));
	starts(job, solve, "uname", LIFE(2, 3, 1));
	starts(job, pipe, "cat a", LIFE(20, 29, 1));
	starts(job, pipe, "gzip", LIFE(20, 30, 9));
	starts(job, script, "sh -c 'while :; do :; done'", LIFE(30, 35, 5));
	assert_made(steps(job, "program start_s wall_s cpu_s"),
		    "'solve' 1.0 10.0 11.0; 'cat' 20.0 9.0 1.0; 'gzip' 20.0 10.0 9.0; "
		    "'sh' 30.0 5.0 5.0");
}

TEST(an_interpreter_is_a_driver_only_if_it_is_the_job)
{
	for (int is_whole = 0; is_whole <= 1; is_whole++) {
		JOB(job);
		int64_t script = execs(job, 0, "bash job.sh", WHOLE_JOB);
		int64_t python =
			starts(job, script, "python3 run.py", LIFE(0, is_whole ? 99 : 50, 10));

		starts(job, python, "align", LIFE(10, 40, 30));
		starts(job, python, "python3 -c 'from multiprocessing.spawn import x'",
		       LIFE(40, 45, 5));
		assert_made(steps(job, "program cpu_s is_driver"),
			    is_whole ? "'run.py' 15.0 true; 'align' 30.0 false"
				     : "'run.py' 45.0 false");
	}
}

TEST(a_compiler_is_one_step_however_long)
{
	JOB(job);
	int64_t gcc = starts(job, execs(job, 0, "make", WHOLE_JOB), "gcc a.c", WHOLE_JOB);

	starts(job, gcc, "cc1 -quiet a.c", LIFE(0, 99, 99));
	assert_made(steps(job, "command cpu_s"), "['gcc','a.c'] 99.0");
}

TEST(a_runtime_is_a_step_only_if_it_starts_nothing)
{
	JOB(job);
	int64_t script = execs(job, 0, "bash job.sh", WHOLE_JOB);
	int64_t pull = starts(job, script, "podman pull image", LIFE(0, 10, 4));
	int64_t run = starts(job, script, "podman run image", LIFE(10, 30, 1));
	int64_t crun = execs(job, run, "crun", LIFE(10, 12, 1));

	for (const int64_t *id = (int64_t[]){pull, run, crun, 0}; *id; id++)
		row(job, *id)->runtime = alloc_string("podman");
	execs(job, crun, "solve", LIFE(12, 30, 18));
	assert_made(steps(job, "program start_s cpu_s"), "'podman' 0.0 4.0; 'solve' 12.0 18.0");
}

static int64_t task(struct profile *job, const char *step, const char *line, struct life life)
{
	int64_t id = execs(job, 0, line, life);

	row(job, id)->part = job->parts.count;
	array_push(&job->parts, {.step = alloc_string(step), .first_process = id});
	return id;
}

TEST(merged_tasks_join_the_srun_that_started_them)
{
	JOB(job);

	task(job, "0", "/bin/solve b", LIFE(2, 20, 1));

	int64_t script = task(job, NULL, "bash job.sh", WHOLE_JOB);
	size_t first = job->processes.count;

	starts(job, script, "srun -n 2 solve a", LIFE(1, 41, 0));
	starts(job, script, "srun -n 2 solve b", LIFE(1, 21, 0));
	for (size_t i = first; i < job->processes.count; i++)
		job->processes.items[i].part = 1;
	task(job, "0", "/bin/solve b", LIFE(2, 20, 2));
	task(job, "1", "/bin/solve a", LIFE(2, 40, 10));

	int64_t crashed = task(job, "1", "/bin/solve a", LIFE(2, 39, 20));

	row(job, crashed)->signal = SIGSEGV;
	task(job, "2", "plot", LIFE(50, 60, 4));
	task(job, "2", "plot", LIFE(51, 62, 4));
	assert_made(steps(job, "command wall_s cpu_s exit_code"),
		    "['srun','-n','2','solve','a'] 40.0 30.0 139; "
		    "['srun','-n','2','solve','b'] 20.0 3.0 null; ['plot'] 12.0 8.0 null");
}

static void holds(struct profile *job, int from_s, int to_s, double bytes)
{
	for (int bin = from_s; bin < to_s; bin++)
		job->series[SERIES_MEMORY][bin] += bytes;
}

/* Two workers that share 100 MiB with their parent, and take 10 MiB each. */
static int64_t pool(struct profile *job, int64_t script, int from_s, int to_s)
{
	int64_t id = starts(job, script, "pool", LIFE(from_s, to_s, 1));

	row(job, id)->resident_bytes = 102 * MIB;
	for (int worker = 0; worker < 2; worker++) {
		int64_t child = forked(job, id, LIFE(from_s, to_s, 1));

		row(job, child)->resident_bytes = 112 * MIB;
	}
	holds(job, from_s, to_s, 120 * MIB);
	return id;
}

TEST(a_peak_is_true_or_null)
{
	JOB(job);
	int64_t script = execs(job, 0, "bash job.sh", WHOLE_JOB);

	pool(job, script, 0, 10);
	pool(job, script, 20, 30);
	pool(job, script, 20, 30);
	for (int i = 0; i < 2; i++) {
		int64_t id = pool(job, script, 40, 50);

		row(job, id)->group_peak = (struct profile_group_peak){120 * MIB, 120 * MIB};
	}

	AUTO_FINGERPRINT struct fingerprint *fingerprint = describe(job);

	assert_made(pick_from(fingerprint, "commands", "peak_bytes"),
		    "125829120; null; null; 125829120; 125829120");
	assert_non_null(fingerprint_reason(fingerprint, commands));
}

TEST(a_long_list_is_bounded_and_loses_no_time)
{
	struct seed seed = {{1, 2, 3}};

	for (int kinds = 1; kinds <= 1000; kinds *= 10) {
		JOB(job);
		int64_t script = execs(job, 0, "xargs", WHOLE_JOB);
		double cpu_s = 50, runs = 5000;

		starts(job, script, "tool0 long", LIFE(0, 50, 50));
		for (int run = 1; run < 5000; run++) {
			AUTO_FREE char *line =
				alloc_printf("tool%d", (int)random_below(&seed, kinds));
			double from_s = random_below(&seed, 90),
			       wall_s = random_below(&seed, 9) / 64.0;

			starts(job, script, line, LIFE(from_s, from_s + wall_s, wall_s));
			cpu_s += wall_s;
		}

		AUTO_FINGERPRINT struct fingerprint *fingerprint = describe(job);
		size_t long_rows = 0;

		array_each (step, &fingerprint->commands) {
			runs -= step->runs;
			cpu_s -= step->cpu_s;
			long_rows += step->runs == 1 && step->cpu_s == 50;
		}
		assert_int_equal(long_rows, 1);
		assert_in_range(fingerprint->commands.count, 2, kinds < 100 ? kinds + 1 : 100);
		assert_between(runs - fingerprint->unlisted_commands.runs, 0, 0);
		assert_between(cpu_s - fingerprint->unlisted_commands.cpu_s, -1e-6, 1e-6);
	}
}

TEST(redaction_drops_the_arguments)
{
	JOB(job);
	CLEANUP(redactor_free) struct redactor redactor = {0};

	starts(job, execs(job, 0, "make", WHOLE_JOB), "/home/ann/fetch --token x", WHOLE_JOB);

	AUTO_FINGERPRINT struct fingerprint *fingerprint = describe(job);

	redact_fingerprint(&redactor, fingerprint);
	assert_made(pick_from(fingerprint, "commands", "command program"),
		    "['program 1'] 'program 1'");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(wrappers_and_shells_are_looked_through),
		cmocka_unit_test(an_interpreter_is_a_driver_only_if_it_is_the_job),
		cmocka_unit_test(a_compiler_is_one_step_however_long),
		cmocka_unit_test(a_runtime_is_a_step_only_if_it_starts_nothing),
		cmocka_unit_test(merged_tasks_join_the_srun_that_started_them),
		cmocka_unit_test(a_peak_is_true_or_null),
		cmocka_unit_test(a_long_list_is_bounded_and_loses_no_time),
		cmocka_unit_test(redaction_drops_the_arguments),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
