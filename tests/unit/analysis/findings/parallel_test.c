/* The findings about a job's parallelism, on jobs that are larger than a test can run. */
#include "sampled_job.h"

#include "analysis/findings/finding.h"

#define IN_REGION "app/main:3;libgomp.so.1/GOMP_parallel;app/forces:20"
#define OPENMP_START "libc.so.6/start_thread;libgomp.so.1/0x100"
#define BLAS_START "libc.so.6/start_thread;libopenblas.so.0/0x100"

static void allocate(struct sampled_job *job, int cpus)
{
	for (const char *const *name = NAME_LIST("allocated_cpus", "allocated_cores"); *name;
	     name++)
		array_push(&job->profile->facts, {.name = alloc_string(*name), .number = cpus});
	array_push(&job->profile->facts, {.name = alloc_string("finished"), .number = 1});
}

static struct profile_process *process_at(struct sampled_job *job, int32_t thread)
{
	return &job->profile->processes.items[job->profile->threads.items[thread - 1].process - 1];
}

static int32_t add_thread(struct sampled_job *job, int64_t process, int64_t tid)
{
	int32_t id = job->profile->threads.count + 1;

	array_push(&job->profile->threads, {.id = id,
					    .process = process,
					    .tid = tid ?: 100000 + id,
					    .end_ns = STILL_RUNNING,
					    .allowed_cpus = 64});
	return id;
}

/* Returns its main thread. It takes over the words. */
static int32_t add_process(struct sampled_job *job, int64_t parent, enum origin origin,
			   struct words arguments, struct words environment)
{
	int64_t id = job->profile->processes.count + 1;

	array_push(&job->profile->processes, {.id = id,
					      .parent = parent,
					      .origin = origin,
					      .pid = 100 + id,
					      .end_ns = STILL_RUNNING,
					      .program = alloc_string(words_at(&arguments, 0)),
					      .arguments = arguments,
					      .environment = environment});
	return add_thread(job, id, 100 + id);
}

static void run(struct sampled_job *job, int32_t thread, int from, int to, double share,
		enum work work, const char *stack)
{
	for (int bin = from; bin < to; bin++)
		job_run(job, thread, bin, share, work, stack);
	job->profile->threads.items[thread - 1].counters[COUNTER_CPU_NS] +=
		(to - from) * share * SECOND_NS;
}

static const struct fingerprint_finding *finding_of(struct sampled_job *job, const char *id)
{
	array_each (finding, &(job->fingerprint ?: job_analyse(job))->findings)
		if (!strcmp(finding->id, id))
			return finding;
	return NULL;
}

static const struct fingerprint_finding *expect(struct sampled_job *job, const char *id,
						const char *advice)
{
	const struct fingerprint_finding *finding = finding_of(job, id);

	assert_non_null(finding);
	if (!text_starts_with(finding->advice, advice))
		fail_msg("the advice is: %s", finding->advice);
	return finding;
}

/* A thread that has a CPU for a quarter of the time, and spins for `spinning` of that. */
static void compete(struct sampled_job *job, int32_t thread, double spinning, const char *stack)
{
	run(job, thread, 0, JOB_BINS, 0.25 * (1 - spinning), WORK_OTHER, stack);
	run(job, thread, 0, JOB_BINS, 0.25 * spinning, WORK_SPIN, stack);
	for (int bin = 0; bin < JOB_BINS; bin++)
		job_queue(job, thread, bin, 0.75);
	job->profile->threads.items[thread - 1].counters[COUNTER_SELF_QUEUED_NS] = 7.5 * SECOND_NS;
}

/* Four workers with eight threads each, on eight CPUs. */
static void crowd(struct sampled_job *job, char *option, char *outside, char *inside,
		  const char *start, double spinning)
{
	allocate(job, 8);
	add_process(job, 0, ORIGIN_FOUND, WORDS("driver"), WORDS(outside));
	for (int worker = 0; worker < 4; worker++) {
		int32_t leader =
			add_process(job, 1, ORIGIN_EXEC, WORDS("app", option), WORDS(inside));

		compete(job, leader, spinning, "app/main:3");
		for (int helper = 1; helper < 8; helper++)
			compete(job, add_thread(job, process_at(job, leader)->id, 0), spinning,
				start);
	}
}

TEST(teams_are_cut_to_their_share_of_the_cores)
{
	JOB(job);

	crowd(&job, "in.dat", "N=1", "N=1", BLAS_START, 0.6);

	const struct fingerprint_finding *finding =
		expect(&job, "oversubscription",
		       "Set OMP_NUM_THREADS=2: 4 workers each start 8 BLAS threads, on 8 cores.");

	assert_int_equal(finding->change.environment.count, 1);
	assert_string_equal(finding->change.environment.items->value, "2");
	assert_between(finding->cost_s, 5.9, 6.1);
	assert_null(finding_of(&job, "thread-waits"));
}

TEST(a_variable_is_a_change_only_where_it_would_work)
{
	const struct {
		char *option, *outside, *inside, *advice;
		size_t variables;
	} cases[] = {
		{"--threads=8", "N=1", "N=1", "Change --threads=8 to --threads=2:", 0},
		{"-ntomp8", "N=1", "OMP_NUM_THREADS=8",
		 "Change -ntomp8 to -ntomp2, and set OMP_NUM_THREADS=2:", 0},
		{"-ntomp", "N=1", "N=1", "Set OMP_NUM_THREADS=2 for that step only:", 0},
		{"-t80", "N=1", "N=1", "Set OMP_NUM_THREADS=2:", 1},
		{"x", "MKL_NUM_THREADS=8", "MKL_NUM_THREADS=8",
		 "Set OMP_NUM_THREADS=2 and MKL_NUM_THREADS=2:", 2},
		{"x", "N=1", "OMP_NUM_THREADS=8", "Set OMP_NUM_THREADS=2 in the job's own", 0},
		{"x", "OMP_NUM_THREADS=1", "OMP_NUM_THREADS=1", "Set the thread count to 2 in", 0},
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		JOB(job);

		crowd(&job, cases[i].option, cases[i].outside, cases[i].inside, OPENMP_START, 0.6);

		size_t counts = 0;

		array_each (variable,
			    &expect(&job, "oversubscription", cases[i].advice)->change.environment)
			counts += strstr(variable->name, "_NUM_THREADS") != NULL;
		assert_int_equal(counts, cases[i].variables);
	}
}

TEST(a_team_whose_size_is_fixed_is_told_to_sleep)
{
	for (int is_openmp = 0; is_openmp <= 1; is_openmp++) {
		JOB(job);

		crowd(&job, "x", "OMP_NUM_THREADS=1", "OMP_NUM_THREADS=1",
		      is_openmp ? OPENMP_START : BLAS_START, 0.6);

		const struct fingerprint_finding *finding =
			expect(&job, "oversubscription", "Set the thread count to 2 in");

		assert_int_equal(finding->change.environment.count, is_openmp);
		if (is_openmp)
			assert_string_equal(finding->change.environment.items->name,
					    "OMP_WAIT_POLICY");
	}
}

TEST(threads_that_do_next_to_nothing_but_spin_are_oversubscribed_too)
{
	JOB(job);

	crowd(&job, "x", "N=1", "N=1", OPENMP_START, 0.96);
	assert_between(expect(&job, "oversubscription", "Set OMP_NUM_THREADS=2:")->cost_s, 9.5,
		       9.7);
	assert_int_equal(job.fingerprint->bound, PART_CPU_WAIT);
}

/* Two workers crowd two CPUs for 4 s. Then one of them has both, and its helper may work. */
TEST(a_change_must_not_slow_the_rest_of_the_job)
{
	for (int helps = 0; helps <= 1; helps++) {
		JOB(job);

		allocate(&job, 2);
		for (int worker = 0; worker < 2; worker++)
			add_thread(&job,
				   process_at(&job, add_process(&job, 0, ORIGIN_FOUND, WORDS("app"),
								WORDS("N=1")))
					   ->id,
				   0);
		for (int32_t thread = 1; thread <= 4; thread++) {
			const char *stack = thread % 2 ? IN_REGION : OPENMP_START;

			run(&job, thread, 0, 4, 0.1, WORK_OTHER, stack);
			run(&job, thread, 0, 4, 0.4, WORK_SPIN, stack);
			for (int bin = 0; bin < 4; bin++)
				job_queue(&job, thread, bin, 0.5);
			job.profile->threads.items[thread - 1].counters[COUNTER_SELF_QUEUED_NS] =
				2 * SECOND_NS;
		}
		run(&job, 1, 4, JOB_BINS, 1, WORK_OTHER, IN_REGION);
		run(&job, 2, 4, JOB_BINS, 1, helps ? WORK_OTHER : WORK_SPIN,
		    OPENMP_START ";app/forces:20");

		const struct fingerprint_finding *finding =
			expect(&job, "oversubscription",
			       helps ? "Set OMP_NUM_THREADS=1 for that step only:"
				     : "Set OMP_NUM_THREADS=1:");

		assert_int_equal(!finding->change.environment.count, helps);
	}
}

/* Copies of a program that each have that many threads, which mostly spin, on eight CPUs. */
static void add_copies(struct sampled_job *job, int copies, int threads, const char *command,
		       char *variable, const char *stack)
{
	allocate(job, 8);
	add_process(job, 0, ORIGIN_FOUND, WORDS("sh"), WORDS(variable));
	for (int copy = 0; copy < copies; copy++) {
		struct words arguments = {0};

		argz_create_sep(command, ' ', &arguments.bytes, &arguments.size);

		int32_t leader = add_process(job, 1, ORIGIN_EXEC, arguments, WORDS(variable));

		compete(job, leader, 0.6, "app/main:3");
		for (int helper = 1; helper < threads; helper++)
			compete(job, add_thread(job, process_at(job, leader)->id, 0), 0.6, stack);
	}
}

TEST(the_remedy_is_one_that_the_program_obeys)
{
	const struct {
		int copies;
		char *command, *variable, *stack, *advice;
		size_t variables;
	} cases[] = {
		{4, "gmx mdrun", "N=1", OPENMP_START, "Add -nt 2 to mdrun:", 0},
		{4, "gmx mdrun", "OMP_NUM_THREADS=8", OPENMP_START,
		 "Add -nt 2 to mdrun, and set OMP_NUM_THREADS=2:", 0},
		{4, "gmx mdrun -ntomp 8", "N=1", OPENMP_START,
		 "Change -ntomp 8 to -ntomp 2, and add -nt 2 to mdrun:", 0},
		{4, "gmx_mpi mdrun", "N=1", OPENMP_START, "Set OMP_NUM_THREADS=2:", 1},
		{1, "gmx mdrun", "OMP_NUM_THREADS=32", OPENMP_START, "Set OMP_NUM_THREADS=8:", 1},
		{1, "gmx mdrun -ntmpi 32 -ntomp 1", "N=1", "app/rank",
		 "Change -ntmpi 32 to -ntmpi 8:", 0},
		{1, "gmx mdrun -nt 32 -ntmpi 4", "N=1", OPENMP_START, "Change -nt 32 to -nt 8:", 0},
		{1, "gmx mdrun -ntmpi 1", "OMP_NUM_THREADS=32", OPENMP_START,
		 "Set OMP_NUM_THREADS=8:", 1},
		{4, "app --threads 8", "N=1", "app/rayon_core::join",
		 "Change --threads 8 to --threads 2:", 0},
		{4, "app", "N=1", "app/rayon_core::join", "Set RAYON_NUM_THREADS=2:", 1},
		{1, "app", "GOMAXPROCS=32", "app/runtime.goexit", "Set GOMAXPROCS=8:", 1},
		{1, "app", "N=1", "app/runtime.goexit",
		 "Limit the pool to 8 threads with runtime.GOMAXPROCS:", 0},
		{4, "app", "N=1", "app/tbb::detail::run",
		 "Limit the pool to 2 threads with tbb::", 0},
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		JOB(job);

		add_copies(&job, cases[i].copies, 32 / cases[i].copies, cases[i].command,
			   cases[i].variable, cases[i].stack);
		assert_int_equal(
			expect(&job, "oversubscription", cases[i].advice)
					->change.environment.count -
				!!strstr(job.fingerprint->findings.items->advice, "passive"),
			cases[i].variables);
	}
}

TEST(smaller_teams_are_not_left_bound_to_the_first_cpus)
{
	JOB(job);

	add_copies(&job, 4, 8, "app", "OMP_PLACES=cores", OPENMP_START);
	array_each (thread, &job.profile->threads)
		thread->allowed_cpus = thread->process > 1 ? 1 : 8;

	const struct fingerprint_finding *finding =
		expect(&job, "oversubscription", "Set OMP_NUM_THREADS=2:");

	assert_int_equal(finding->change.environment.count, 2);
	assert_string_equal(finding->change.environment.items[1].name, "OMP_PROC_BIND");
}

/* Four processes share one of eight CPUs. Each is the exec of a fork of `starter`. */
TEST(a_binding_is_undone_where_it_was_made)
{
	const struct {
		char *starter, *program, *outside, *inside, *advice;
		bool is_inherited;
		size_t variables;
	} cases[] = {
		{"sh", "mdrun", "N=1", "N=1", "Change -pin on to -pin off", false, 0},
		{"sh", "app", "N=1", "N=1", "Turn off the program's own binding", false, 0},
		{"sh", "app", "OMP_PLACES=cores", "OMP_PLACES=cores",
		 "Set OMP_PROC_BIND=false:", false, 1},
		{"sh", "app", "N=1", "OMP_PROC_BIND=true",
		 "Set OMP_PROC_BIND=false in the job's own", false, 0},
		{"sh", "app", "KMP_AFFINITY=compact", "KMP_AFFINITY=compact",
		 "Set OMP_PROC_BIND=false and KMP_AFFINITY=none:", false, 2},
		{"taskset", "app", "N=1", "N=1", "Remove taskset", true, 0},
		{"mpirun", "app", "OMP_PLACES=cores", "OMP_PLACES=cores", "Turn off the launcher's",
		 true, 0},
		{"mpirun", "app", "OMP_PLACES=cores", "OMP_PLACES=cores",
		 "Set OMP_PROC_BIND=false:", false, 1},
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		JOB(job);

		allocate(&job, 8);
		add_process(&job, 0, ORIGIN_FOUND, WORDS(cases[i].starter),
			    WORDS(cases[i].outside));
		for (int copy = 0; copy < 4; copy++) {
			int32_t forked = add_process(&job, 1, ORIGIN_FORK, WORDS(cases[i].starter),
						     WORDS(cases[i].outside));
			int32_t thread = add_process(&job, forked, ORIGIN_EXEC,
						     WORDS(cases[i].program, "-pin", "on"),
						     WORDS(cases[i].inside));

			job.profile->threads.items[forked - 1].allowed_cpus =
				cases[i].is_inherited ? 1 : 8;
			job.profile->threads.items[thread - 1].allowed_cpus = 1;
			compete(&job, thread, 0, "app/main:3");
		}
		assert_int_equal(
			expect(&job, "oversubscription", cases[i].advice)->change.environment.count,
			cases[i].variables);
	}
}

TEST(other_programs_do_not_hide_the_jobs_own_fault)
{
	JOB(job);

	add_copies(&job, 4, 8, "app", "N=1", BLAS_START);
	array_each (thread, &job.profile->threads)
		thread->counters[COUNTER_SELF_QUEUED_NS] /= 10;
	assert_non_null(strstr(expect(&job, "oversubscription", "Set OMP_NUM_THREADS=2:")->advice,
			       "behind other programs"));
}

TEST(threads_that_only_take_turns_cost_nothing)
{
	JOB(job);

	crowd(&job, "x", "N=1", "N=1", OPENMP_START, 0.04);
	assert_null(finding_of(&job, "oversubscription"));
}

/* In each bin the leader works for 0.9 s, and three others for 0.3 s. */
static void step(struct sampled_job *job, const char *leaders_extra)
{
	allocate(job, 4);
	add_process(job, 0, ORIGIN_FOUND, WORDS("app"), WORDS("N=1"));
	run(job, 1, 0, JOB_BINS, 0.6, WORK_OTHER, leaders_extra);
	run(job, 1, 0, JOB_BINS, 0.3, WORK_OTHER, IN_REGION);
	for (int helper = 1; helper < 4; helper++) {
		int32_t thread = add_thread(job, 1, 0);

		run(job, thread, 0, JOB_BINS, 0.3, WORK_OTHER, OPENMP_START ";app/forces:20");
		run(job, thread, 0, JOB_BINS, 0.7, WORK_SPIN, OPENMP_START);
	}
}

TEST(a_serial_part_of_each_step_is_named)
{
	JOB(job);

	step(&job, "app/main:2;app/boundary:9");

	const struct fingerprint_finding *finding =
		expect(&job, "serial-phase",
		       "Make boundary parallel with OpenMP too. Until then, more than 4 threads");

	assert_between(finding->cost_s, 4.4, 4.6);
	assert_null(finding_of(&job, "thread-waits"));
}

static void drive(struct sampled_job *job, char *driver)
{
	allocate(job, 2);
	add_process(job, 0, ORIGIN_FOUND, WORDS(driver), WORDS("N=1"));
}

TEST(code_of_its_own_is_no_serial_part_while_all_cores_work)
{
	JOB(job);

	drive(&job, "app");
	run(&job, 1, 0, JOB_BINS, 0.5, WORK_OTHER, "app/main:2;app/one:9");
	run(&job, 1, 0, JOB_BINS, 0.45, WORK_OTHER, "app/main:2;app/next:8");
	for (int helper = 0; helper < 2; helper++)
		run(&job, add_thread(&job, 1, 0), 0, JOB_BINS, 0.48, WORK_OTHER,
		    "app/start:7;app/next:8;app/task:9;app/work:5");
	assert_null(finding_of(&job, "serial-phase"));
}

/* The goroutines move from one thread to the other halfway. */
static void run_goroutines(struct sampled_job *job, double main_share, double others_share)
{
	drive(job, "app");
	add_thread(job, 1, 0);
	add_thread(job, 1, 0);
	for (int half = 0; half < 2; half++) {
		int from = half * JOB_BINS / 2, to = from + JOB_BINS / 2;

		run(job, 2 + half, from, to, main_share, WORK_OTHER,
		    "app/runtime.main;app/main.update:4;app/main.crunch:8");
		for (int thread = 2; thread <= 3; thread++)
			run(job, thread, from, to,
			    thread == 2 + half
				    ? fmin(others_share / 2, 1 - main_share)
				    : others_share - fmin(others_share / 2, 1 - main_share),
			    WORK_OTHER, "app/main.worker:12;app/main.crunch:8");
	}
}

TEST(the_main_goroutine_alone_is_serial_but_not_beside_a_producer)
{
	JOB(steps);
	JOB(pipeline);

	run_goroutines(&steps, 0.8, 0.4);
	run_goroutines(&pipeline, 0.45, 1);
	assert_between(expect(&steps, "serial-phase", "Make main.crunch parallel")->cost_s, 3.9,
		       4.1);
	assert_null(finding_of(&steps, "straggler"));
	assert_null(finding_of(&pipeline, "serial-phase"));
}

TEST(a_region_that_only_one_thread_runs_is_serial)
{
	JOB(job);

	step(&job, "app/main:2;libgomp.so.1/GOMP_parallel;app/source:9");
	assert_between(expect(&job, "serial-phase", "It is inside an OpenMP region")->cost_s, 4.4,
		       4.6);
}

TEST(a_phase_of_one_worker_is_imbalance_if_the_others_did_the_same_work)
{
	for (int is_same = 0; is_same <= 1; is_same++) {
		JOB(ranks);
		JOB(threads);

		allocate(&ranks, 2);
		run(&ranks, job_process(&ranks, 0), 0, 5, 1, WORK_OTHER, "app/main:3");
		run(&ranks, 1, 5, JOB_BINS, 1, WORK_OTHER, is_same ? "app/main:3" : "app/main:8");
		run(&ranks, job_process(&ranks, 1), 0, 5, 1, WORK_OTHER, "app/main:3");
		run(&ranks, 2, 5, JOB_BINS, 1, WORK_OTHER, "app/main:9;libmpi.so.40/MPI_Bcast");
		assert_int_equal(!finding_of(&ranks, "serial-phase"), is_same);
		assert_int_equal(!finding_of(&ranks, "imbalance"), !is_same);

		allocate(&threads, 2);
		add_process(&threads, 0, ORIGIN_FOUND, WORDS("app"), WORDS("N=1"));
		run(&threads, 1, 0, 5, 1, WORK_OTHER, IN_REGION);
		run(&threads, 1, 5, JOB_BINS, 1, WORK_OTHER,
		    is_same ? IN_REGION : IN_REGION ";app/output:9");
		run(&threads, add_thread(&threads, 1, 0), 0, 5, 1, WORK_OTHER,
		    OPENMP_START ";app/forces:20");
		run(&threads, 2, 5, JOB_BINS, 1, WORK_SPIN, OPENMP_START);
		assert_int_equal(!finding_of(&threads, "serial-phase"), is_same);
	}
}

TEST(imbalance_in_a_region_and_loading_are_no_serial_part)
{
	for (const char *const *stack = NAME_LIST(IN_REGION, "ld-linux-x86-64.so.2/0x10"); *stack;
	     stack++) {
		JOB(job);

		step(&job, *stack);
		assert_null(finding_of(&job, "serial-phase"));
	}
}

TEST(ranks_that_were_killed_in_mpi_get_no_tuning_advice)
{
	for (int is_killed = 0; is_killed <= 1; is_killed++) {
		JOB(job);

		allocate(&job, 2);
		array_push(&job.profile->facts,
			   {.name = alloc_string("exit_code"), .number = is_killed ? 124 : 0});
		for (int rank = 0; rank < 2; rank++) {
			int32_t thread = job_process(&job, rank);

			run(&job, thread, 0, JOB_BINS, 0.5, WORK_OTHER,
			    "app/main:3;libmpi.so.40/MPI_Send");
			run(&job, thread, 0, JOB_BINS, 0.5, WORK_OTHER,
			    "app/main:4;libmpi.so.40/MPI_Recv");
		}
		assert_null(finding_of(&job, "hang"));
		assert_int_equal(!finding_of(&job, "mpi-overhead"), is_killed);
	}
}

TEST(rank_0_alone_is_told_from_rank_0_with_more_of_the_same)
{
	for (int is_alone = 0; is_alone <= 1; is_alone++) {
		JOB(job);

		allocate(&job, 4);
		for (int rank = 0; rank < 4; rank++) {
			int32_t thread = job_process(&job, rank);

			run(&job, thread, 0, JOB_BINS, 0.5, WORK_OTHER, "app/main:3;app/forces:20");
			run(&job, thread, 0, JOB_BINS, 0.5, WORK_OTHER,
			    rank       ? "app/main:4;libmpi.so.40/MPI_Bcast"
			    : is_alone ? "app/main:2;app/analyse:9"
				       : "app/main:3;app/forces:20");
		}
		if (is_alone)
			expect(&job, "serial-phase", "Divide analyse among the ranks.");
		assert_int_equal(!finding_of(&job, "serial-phase"), !is_alone);
		assert_int_equal(!finding_of(&job, "imbalance"), is_alone);
	}
}

static void command(struct sampled_job *job, char *argument, int from, int to)
{
	int32_t forked = add_process(job, 1, ORIGIN_FORK, WORDS("driver"), WORDS("N=1"));
	int32_t thread = add_process(job, process_at(job, forked)->id, ORIGIN_EXEC,
				     WORDS("align", argument), WORDS("N=1"));

	for (int32_t id = forked; id <= thread; id++) {
		struct profile_thread *row = &job->profile->threads.items[id - 1];

		process_at(job, id)->start_ns = row->start_ns = from * SECOND_NS;
		process_at(job, id)->end_ns = row->end_ns = (id == thread ? to : from) * SECOND_NS;
	}
	run(job, thread, from, to, 1, WORK_OTHER, "app/main:3");
}

TEST(a_long_command_that_starts_last_should_start_first)
{
	JOB(job);

	drive(&job, "make");
	command(&job, "a", 0, 2);
	command(&job, "b", 0, 2);
	command(&job, "c", 2, 4);
	command(&job, "d", 2, 3);
	command(&job, "big", 3, 9);
	command(&job, "link", 9, 10);

	const struct fingerprint_finding *finding =
		expect(&job, "straggler", "Start it first: list its target first");

	assert_non_null(strstr(finding->summary, "align big"));
	assert_between(finding->cost_s, 2.4, 2.6);
	assert_null(finding_of(&job, "serial-phase"));
}

TEST(a_pause_before_the_tasks_is_not_the_pools)
{
	JOB(job);

	drive(&job, "snakemake");
	command(&job, "probe", 0, 1);
	command(&job, "a", 4, 6);
	command(&job, "b", 4, 6);
	command(&job, "big", 6, 10);
	assert_non_null(finding_of(&job, "straggler"));
}

TEST(one_that_started_first_should_be_split)
{
	JOB(job);

	drive(&job, "xargs");
	command(&job, "big", 0, 10);
	command(&job, "a", 0, 2);
	command(&job, "b", 2, 4);
	assert_between(expect(&job, "straggler", "It started early")->cost_s, 2.9, 3.1);
}

TEST(a_scripts_next_line_and_an_odd_task_out_are_no_stragglers)
{
	for (int is_script = 0; is_script <= 1; is_script++) {
		JOB(job);
		int split = is_script ? 3 : 5;

		drive(&job, is_script ? "bash" : "xargs");
		command(&job, "a", 0, split);
		command(&job, "b", 0, split);
		command(&job, "c", split, 10);
		assert_null(finding_of(&job, "straggler"));
	}
}

TEST(short_commands_are_churn_unless_they_work)
{
	for (int works = 0; works <= 1; works++) {
		JOB(job);

		drive(&job, "xargs");
		for (int i = 0; i < 100; i++) {
			int32_t thread =
				add_process(&job, 1, ORIGIN_FORK, WORDS("wc"), WORDS("N=1"));

			process_at(&job, thread)->end_ns = JOB_BINS * SECOND_NS;
			run(&job, thread, i / 10, i / 10 + 1, 0.1, WORK_OTHER,
			    works || i % 5 == 0 ? "app/main:3" : "ld-linux-x86-64.so.2/0x10");
		}
		if (works)
			assert_null(finding_of(&job, "process-churn"));
		else
			assert_between(
				expect(&job, "process-churn", "Give each command many")->cost_s,
				7.9, 8.1);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(teams_are_cut_to_their_share_of_the_cores),
		cmocka_unit_test(a_variable_is_a_change_only_where_it_would_work),
		cmocka_unit_test(a_team_whose_size_is_fixed_is_told_to_sleep),
		cmocka_unit_test(threads_that_do_next_to_nothing_but_spin_are_oversubscribed_too),
		cmocka_unit_test(a_change_must_not_slow_the_rest_of_the_job),
		cmocka_unit_test(the_remedy_is_one_that_the_program_obeys),
		cmocka_unit_test(smaller_teams_are_not_left_bound_to_the_first_cpus),
		cmocka_unit_test(a_binding_is_undone_where_it_was_made),
		cmocka_unit_test(other_programs_do_not_hide_the_jobs_own_fault),
		cmocka_unit_test(threads_that_only_take_turns_cost_nothing),
		cmocka_unit_test(a_serial_part_of_each_step_is_named),
		cmocka_unit_test(the_main_goroutine_alone_is_serial_but_not_beside_a_producer),
		cmocka_unit_test(code_of_its_own_is_no_serial_part_while_all_cores_work),
		cmocka_unit_test(a_region_that_only_one_thread_runs_is_serial),
		cmocka_unit_test(
			a_phase_of_one_worker_is_imbalance_if_the_others_did_the_same_work),
		cmocka_unit_test(a_pause_before_the_tasks_is_not_the_pools),
		cmocka_unit_test(imbalance_in_a_region_and_loading_are_no_serial_part),
		cmocka_unit_test(ranks_that_were_killed_in_mpi_get_no_tuning_advice),
		cmocka_unit_test(rank_0_alone_is_told_from_rank_0_with_more_of_the_same),
		cmocka_unit_test(a_long_command_that_starts_last_should_start_first),
		cmocka_unit_test(one_that_started_first_should_be_split),
		cmocka_unit_test(a_scripts_next_line_and_an_odd_task_out_are_no_stragglers),
		cmocka_unit_test(short_commands_are_churn_unless_they_work),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
