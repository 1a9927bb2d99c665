/* The findings about waiting, each beside a job that only looks like it. */
#include "sampled_job.h"

#define IN_QUEUE "app/main;app/take;libc.so.6/pthread_cond_wait"
#define IN_SEND "app/main;app/exchange:40;libmpi.so.40/MPI_Send;libmpi.so.40/opal_progress"
#define IN_REGION "libgomp.so.1/GOMP_parallel;app/step._omp_fn.0:7"

static const struct fingerprint_finding *find(struct sampled_job *job, const char *id)
{
	job_analyse(job);
	array_each (finding, &job->fingerprint->findings)
		if (!strcmp(finding->id, id))
			return finding;
	return NULL;
}

static void add_fact(struct sampled_job *job, const char *name, double value)
{
	array_push(&job->profile->facts, {alloc_string(name), value});
}

static struct sampled_job job_on(int cores)
{
	struct sampled_job job = job_new();

	add_fact(&job, "allocated_cpus", cores);
	add_fact(&job, "allocated_cores", cores);
	return job;
}

#define JOB_ON(name, cores) CLEANUP(job_free) struct sampled_job name = job_on(cores)

static void add_waker(struct sampled_job *job, int32_t thread, int32_t waker, enum wake wake,
		      double time_s)
{
	array_push(&job->profile->wakers, {{thread, waker, wake}, time_s * SECOND_NS, 500});
}

/* In each second it works for that share, and waits for the rest. */
static int32_t add_stage(struct sampled_job *job, const char *program, double share,
			 const char *work, enum call call, const char *wait)
{
	int32_t id = job_process(job, NO_RANK);

	text_set(&job->profile->processes.items[id - 1].program, program);
	for (int bin = 0; bin < JOB_BINS; bin++) {
		job_run(job, id, bin, share, WORK_OTHER, work);
		if (share < 1)
			job_wait(job, id, bin + share, bin + 1, call, wait);
	}
	return id;
}

/* decode | cat | align, where decode works all the time. */
static void add_pipeline(struct sampled_job *job, double consumer_share, enum wake wake)
{
	int32_t first = add_stage(job, "decode", 1, "app/main;app/inflate", CALL_NONE, NULL);
	int32_t relay =
		add_stage(job, "cat", 0.01, "app/main", CALL_PIPE, "app/main;libc.so.6/read");
	int32_t last = add_stage(job, "align", consumer_share, "app/main;app/score", CALL_PIPE,
				 "app/main;app/next_read;libc.so.6/read");

	add_waker(job, relay, first, wake, 9.9);
	add_waker(job, last, relay, wake, JOB_BINS * (1 - consumer_share));
}

TEST(a_wait_is_followed_through_a_relay)
{
	JOB_ON(job, 16);

	add_pipeline(&job, 0.25, WAKE_BY_WRITE);

	const struct fingerprint_finding *finding = find(&job, "starved-consumer");
	const struct fingerprint_wait *edge = &job.fingerprint->waits.items[1];

	assert_string_equal(edge->waiter.place.name, "next_read");
	assert_string_equal(edge->holder.program, "decode");
	assert_non_null(finding);
	assert_string_equal(finding->functions.items[0], "inflate");
	assert_non_null(strstr(finding->advice, "decode 4 threads"));
	assert_float_equal(finding->cost_s, 6, 0.1);
}

TEST(more_producers_need_free_cores)
{
	JOB_ON(two, 2);
	JOB_ON(one, 1);

	add_pipeline(&two, 0.25, WAKE_BY_WRITE);
	add_pipeline(&one, 0.25, WAKE_BY_WRITE);
	assert_float_equal(find(&two, "starved-consumer")->cost_s, 8 * (1 - 1.26 / 2), 0.1);
	assert_null(find(&one, "starved-consumer"));
}

TEST(a_trivial_stage_or_one_that_waits_for_room_is_not_starved)
{
	JOB_ON(trivial, 16);
	JOB_ON(held_back, 16);

	add_pipeline(&trivial, 0.02, WAKE_BY_WRITE);
	add_pipeline(&held_back, 0.25, WAKE_BY_READ);
	assert_null(find(&trivial, "starved-consumer"));
	assert_null(find(&held_back, "starved-consumer"));
}

/* The producer's work is done by a thread that it started, unless `is_main`. */
static void expect_behind(const char *program, char *option, bool is_main, const char *advice)
{
	JOB_ON(job, 2);
	int32_t first = add_stage(&job, program, 1, "app/main;app/inflate", CALL_NONE, NULL);
	int32_t last =
		add_stage(&job, "import", 0.02, "app/main", CALL_PIPE, "app/main;libc.so.6/read");

	job.profile->processes.items[first - 1].arguments = WORDS("producer", option);
	job.profile->threads.items[first - 1].tid += is_main ? 0 : 1000;
	add_waker(&job, last, first, WAKE_BY_WRITE, 9.8);

	const struct fingerprint_finding *finding = find(&job, "starved-consumer");

	assert_int_equal(!finding, !advice);
	assert_true(!finding || text_starts_with(finding->advice, advice));
}

TEST(a_light_stage_is_starved_by_unpacking_or_by_a_thread_option)
{
	expect_behind("bzip2", "-dc", true, "Use lbzip2 instead");
	expect_behind("bzip2", "-c", true, NULL);
	expect_behind("align", "-t1", false, "Change -t1 to -t2 for align.");
	expect_behind("align", "-t1", true, NULL);
	expect_behind("align", "-k1", false, NULL);
}

/* The producer's main thread works on one long batch, so the consumer waits only once. */
static void expect_for_batch(struct words command, const char *consumer, int cores,
			     const char *advice)
{
	JOB_ON(job, cores);
	int32_t first =
		add_stage(&job, words_at(&command, 0), 1, "app/main;app/align", CALL_NONE, NULL);
	int32_t last =
		add_stage(&job, consumer, 0.02, "app/main", CALL_PIPE, "app/main;libc.so.6/read");

	job.profile->processes.items[first - 1].arguments = command;
	array_push(&job.profile->wakers, {{last, first, WAKE_BY_WRITE}, 9.8 * SECOND_NS, 1});

	const struct fingerprint_finding *finding = find(&job, "starved-consumer");

	assert_string_equal(finding ? finding->advice : "", advice);
	if (finding)
		assert_float_equal(finding->cost_s, 10 - 10.0 / cores, 0.2);
}

TEST(a_threaded_tool_with_one_thread_starves_its_pipeline)
{
	expect_for_batch(WORDS("bwa", "mem", "x.fa"), "samtools", 4, "Add -t 4 for bwa.");
	expect_for_batch(WORDS("bwa", "mem", "-t", "1"), "gzip", 2, "Change -t 1 to -t 2 for bwa.");
	expect_for_batch(WORDS("map", "--threads=1"), "sort", 2,
			 "Change --threads=1 to --threads=2 for map.");
	expect_for_batch(WORDS("bwa", "mem", "x.fa"), "samtools", 1, "");
	expect_for_batch(WORDS("bwa", "mem", "x.fa"), "tee", 4, "");
	expect_for_batch(WORDS("bwa", "mem", "-t", "4"), "samtools", 4, "");
	expect_for_batch(WORDS("bwa", "samse", "x.fa"), "samtools", 4, "");
	expect_for_batch(WORDS("simulate", "-t", "1"), "sort", 4, "");
}

/* Another thread of the first process. */
static int32_t add_thread(struct sampled_job *job, double from_s, double to_s)
{
	int32_t id = job->profile->threads.count + 1;

	array_push(&job->profile->threads,
		   {id, 1, 100 + id, .start_ns = from_s * SECOND_NS,
		    .end_ns = to_s < JOB_BINS ? (int64_t)(to_s * SECOND_NS) : STILL_RUNNING});
	return id;
}

/* In each second, the first process's main thread starts a worker and joins it. */
static void add_batches(struct sampled_job *job, double share)
{
	for (int bin = 0; bin < JOB_BINS; bin++) {
		job_run(job, add_thread(job, bin, bin + share), bin, share, WORK_OTHER,
			"app/align");
		job_wait(job, 1, bin, bin + share, CALL_CHILD, "app/main;libc.so.6/pthread_join");
	}
}

TEST(a_wait_is_followed_to_the_workers_of_each_batch)
{
	JOB_ON(job, 2);
	int32_t first = job_process(&job, NO_RANK);
	int32_t last =
		add_stage(&job, "sort", 0.02, "app/main", CALL_PIPE, "app/main;libc.so.6/read");

	job.profile->processes.items[first - 1].arguments = WORDS("app", "-t1");
	add_batches(&job, 0.95);
	add_waker(&job, last, first, WAKE_BY_WRITE, 9.8);

	const struct fingerprint_finding *finding = find(&job, "starved-consumer");

	assert_non_null(finding);
	assert_string_equal(finding->functions.items[0], "align");
	assert_string_equal(finding->advice, "Change -t1 to -t2 for app.");
}

TEST(one_worker_for_each_batch_shows_that_there_could_be_more)
{
	JOB_ON(job, 2);
	int32_t first = job_process(&job, NO_RANK);
	int32_t last =
		add_stage(&job, "sort", 0.02, "app/main", CALL_PIPE, "app/main;libc.so.6/read");

	add_batches(&job, 0.95);
	add_waker(&job, last, first, WAKE_BY_WRITE, 9.8);
	assert_true(text_starts_with(find(&job, "starved-consumer")->advice, "Give app 2 threads"));
}

TEST(a_reader_is_starved_as_far_as_its_workers_are_idle)
{
	JOB_ON(job, 16);
	int32_t reader = job_process(&job, NO_RANK);
	int32_t source = add_stage(&job, "decode", 1, "app/main;app/inflate", CALL_NONE, NULL);

	add_batches(&job, 0.25);
	for (int bin = 0; bin < JOB_BINS; bin++)
		job_wait(&job, reader, bin + 0.25, bin + 1, CALL_PIPE, "app/main;libc.so.6/read");
	add_waker(&job, reader, source, WAKE_BY_WRITE, 7.5);

	const struct fingerprint_finding *finding = find(&job, "starved-consumer");

	assert_non_null(finding);
	assert_float_equal(finding->cost_s, 6, 0.1);
}

#define IN_BGZF "samtools/main;libhts.so.3/bgzf_compress"

/* `reader` is behind it in a pipe, or NULL. */
static void expect_for_compressor(struct words command, const char *work, const char *reader,
				  int cores, const char *advice)
{
	JOB_ON(job, cores);
	int32_t tool = add_stage(&job, words_at(&command, 0), 1, work, CALL_NONE, NULL);

	job.profile->processes.items[tool - 1].arguments = command;
	job.profile->threads.items[tool - 1].counters[COUNTER_READ_BYTES] = 20 << 20;
	if (reader)
		add_waker(&job,
			  add_stage(&job, reader, 0.02, "app/main", CALL_PIPE,
				    "app/main;libc.so.6/read"),
			  tool, WAKE_BY_WRITE, 9.8);

	const struct fingerprint_finding *finding = find(&job, "starved-consumer");

	assert_int_equal(!finding, !advice);
	assert_true(!finding || text_starts_with(finding->advice, advice));
	assert_null(fingerprint_find(job.fingerprint, "serial-phase"));
}

TEST(a_compressor_with_one_thread_holds_up_its_pipe)
{
	expect_for_compressor(WORDS("samtools", "merge", "-@", "0"), IN_BGZF, "tee", 2,
			      "Change -@ 0 to -@ 2 for samtools merge.");
	expect_for_compressor(WORDS("bcftools", "view"), IN_BGZF, "tee", 4,
			      "Add --threads 4 for bcftools view.");
	expect_for_compressor(WORDS("xz", "-6"), "xz/main", "tee", 2,
			      "Add -T2 for xz. Its input may have too few blocks");
	expect_for_compressor(WORDS("pigz", "-p1"), "pigz/main", "tee", 2, "Change -p1 to -p2");
	expect_for_compressor(WORDS("pigz"), "pigz/main", "tee", 2, NULL);
	expect_for_compressor(WORDS("zstd"), "zstd/main", "tee", 8, "Add -T2 for zstd.");
	expect_for_compressor(WORDS("zstd", "-19"), "zstd/main", "tee", 8, NULL);
	expect_for_compressor(WORDS("xz", "-dc"), "xz/main", "tee", 2, NULL);
	expect_for_compressor(WORDS("xz", "-6T0"), "xz/main", "tee", 2, NULL);
	expect_for_compressor(WORDS("samtools", "view"), "samtools/main", "tee", 2, NULL);
	expect_for_compressor(WORDS("samtools", "view"), IN_BGZF, "tee", 1, NULL);
	expect_for_compressor(WORDS("samtools", "view"), IN_BGZF, NULL, 2, NULL);
}

TEST(a_compressor_with_one_thread_is_a_serial_phase_after_a_threaded_step)
{
	for (int is_threaded = 0; is_threaded <= 1; is_threaded++) {
		JOB_ON(job, 2);
		int32_t first = job_process(&job, NO_RANK), tool = job_process(&job, NO_RANK);

		text_set(&job.profile->processes.items[tool - 1].program, "samtools");
		job.profile->processes.items[tool - 1].arguments = WORDS("samtools", "view");
		job_run(&job, first, 0, 0.6, WORK_OTHER, "app/sort");
		if (is_threaded)
			job_run(&job, add_thread(&job, 0, 1), 0, 0.6, WORK_OTHER, "app/sort");
		for (int bin = 1; bin < JOB_BINS; bin++)
			job_run(&job, tool, bin, 1, WORK_OTHER, IN_BGZF);

		const struct fingerprint_finding *finding = find(&job, "serial-phase");

		assert_string_equal(finding ? finding->advice : "",
				    is_threaded ? "Add -@ 2 for samtools view." : "");
		if (finding)
			assert_float_equal(finding->cost_s, 4.5, 0.1);
	}
}

/* One of a program's two threads is busy, and the other takes items from it. */
static bool collector_starves(int32_t collector, int items, int cores)
{
	JOB_ON(job, cores);
	int32_t producer = 3 - collector;

	job_process(&job, NO_RANK);
	add_thread(&job, 0, JOB_BINS);
	for (int bin = 0; bin < JOB_BINS; bin++) {
		job_run(&job, producer, bin, 1, WORK_OTHER, "app/generate");
		job_run(&job, collector, bin, 0.01, WORK_OTHER, "app/main");
		job_wait(&job, collector, bin + 0.01, bin + 1, CALL_LOCK, IN_QUEUE);
	}
	array_push(&job.profile->wakers,
		   {{collector, producer, WAKE_BY_LOCK}, 9.9 * SECOND_NS, items});
	return find(&job, "starved-consumer");
}

TEST(a_main_thread_that_collects_many_items_is_starved_by_one_producer)
{
	assert_true(collector_starves(1, 500, 2));
	assert_false(collector_starves(2, 500, 2));
	assert_false(collector_starves(1, 1, 2));
	assert_false(collector_starves(1, 500, 1));
}

TEST(stages_that_take_turns_are_not_starved)
{
	JOB_ON(job, 16);
	int32_t server = add_stage(&job, "server", 0.7, "app/answer", CALL_PIPE, "app/main");
	int32_t client = add_stage(&job, "client", 0.3, "app/ask", CALL_PIPE, "app/main");

	add_waker(&job, server, client, WAKE_BY_WRITE, 3);
	add_waker(&job, client, server, WAKE_BY_WRITE, 7);
	assert_null(find(&job, "starved-consumer"));
}

static void add_contenders(struct sampled_job *job, const char *wait)
{
	for (int i = 1; i <= 2; i++) {
		add_stage(job, "app", 0.5, "app/main;app/update", CALL_LOCK, wait);
		add_waker(job, i, 3 - i, WAKE_BY_LOCK, 5);
	}
}

TEST(only_a_lock_is_contended_and_only_with_cores_to_spare)
{
	JOB_ON(mutex, 2);
	JOB_ON(crowded, 1);
	JOB_ON(queue, 2);

	add_contenders(&mutex, "app/main;app/tally;libc.so.6/pthread_mutex_lock");
	add_contenders(&crowded, "app/main;app/tally;libc.so.6/pthread_mutex_lock");
	add_contenders(&queue, IN_QUEUE);

	const struct fingerprint_finding *finding = find(&mutex, "thread-waits");

	assert_non_null(finding);
	assert_string_equal(finding->functions.items[0], "tally");
	assert_string_equal(finding->functions.items[1], "update");
	assert_float_equal(finding->cost_s, 5, 0.1);
	assert_null(find(&crowded, "thread-waits"));
	assert_null(find(&queue, "thread-waits"));
}

TEST(other_programs_do_not_explain_a_contended_lock)
{
	JOB_ON(job, 2);

	add_contenders(&job, "app/main;app/tally;libc.so.6/pthread_mutex_lock");
	array_each (thread, &job.profile->threads) {
		thread->counters[COUNTER_CPU_NS] = 5 * SECOND_NS;
		for (int bin = 0; bin < JOB_BINS; bin++)
			job_queue(&job, thread->id, bin, 0.5);
	}

	const struct fingerprint_finding *finding = find(&job, "thread-waits");

	assert_non_null(finding);
	assert_string_equal(finding->functions.items[0], "tally");
	assert_non_null(fingerprint_find(job.fingerprint, "oversubscription"));
}

TEST(passing_a_contended_mutex_between_cores_is_no_work)
{
	for (int is_contended = 0; is_contended <= 1; is_contended++) {
		JOB_ON(job, 2);

		for (int i = 1; i <= 2; i++) {
			add_stage(&job, "app", is_contended ? 0.7 : 0.95,
				  "app/main;app/tally;libc.so.6/pthread_mutex_unlock", CALL_LOCK,
				  "app/main;app/tally;libc.so.6/pthread_mutex_lock");
			add_waker(&job, i, 3 - i, WAKE_BY_LOCK, 5);
		}

		const struct fingerprint_finding *finding = find(&job, "thread-waits");

		assert_int_equal(!finding, !is_contended);
		if (finding)
			assert_true(finding->cost_s > 9);
	}
}

TEST(a_pool_that_shares_a_receiver_is_idle_and_not_contended)
{
	JOB_ON(job, 2);

	for (int32_t id = 1; id <= 2; id++) {
		job_process(&job, NO_RANK);
		for (int bin = 0; bin < JOB_BINS; bin++) {
			job_run(&job, id, bin, 0.2, WORK_OTHER, "app/work");
			job_wait(
				&job, id, bin + 0.2, bin + 0.6, CALL_LOCK,
				"app/work;app/std::sys::sync::mutex::futex::Mutex::lock_contended");
			job_wait(&job, id, bin + 0.6, bin + 1, CALL_LOCK,
				 "app/work;app/std::sync::mpmc::list::Channel<T>::recv");
		}
		add_waker(&job, id, 3 - id, WAKE_BY_LOCK, 4);
	}
	assert_null(find(&job, "thread-waits"));
}

/* Two threads of a Go program each work for that share, and are parked for the rest. */
static const struct fingerprint_finding *find_in_go(struct sampled_job *job, double work,
						    double at_mutex, double at_channel, int wakes)
{
	job_process(job, NO_RANK);
	add_thread(job, 0, JOB_BINS);
	for (int32_t id = 1; id <= 2; id++) {
		for (int bin = 0; bin < JOB_BINS; bin++) {
			job_run(job, id, bin, work, WORK_OTHER, "app/main.record;app/main.hash");
			job_run(job, id, bin, at_mutex, WORK_OTHER,
				"app/main.record;app/sync.(*Mutex).Lock;app/"
				"sync.(*Mutex).lockSlow");
			job_run(job, id, bin, at_channel, WORK_OTHER,
				"app/main.next;app/runtime.chanrecv");
			job_wait(job, id, bin + work + at_mutex + at_channel, bin + 1, CALL_LOCK,
				 "app/runtime.stopm;app/runtime.futex");
		}
		array_push(&job->profile->wakers, {{id, 3 - id, WAKE_BY_LOCK}, SECOND_NS, wakes});
	}
	return find(job, "thread-waits");
}

TEST(goroutines_contend_if_they_park_at_a_mutex_while_cores_are_idle)
{
	JOB_ON(serial, 2);
	JOB_ON(parallel, 2);
	JOB_ON(channel, 2);
	JOB_ON(steps, 2);
	JOB_ON(spinning, 2);
	const struct fingerprint_finding *finding = find_in_go(&serial, 0.5, 0.01, 0, 20000);

	assert_non_null(finding);
	assert_string_equal(finding->functions.items[0], "main.record");
	assert_float_equal(finding->cost_s, 4.9, 0.1);
	assert_null(find_in_go(&parallel, 0.95, 0.01, 0, 20000));
	assert_null(find_in_go(&channel, 0.5, 0.01, 0.02, 20000));
	assert_null(find_in_go(&steps, 0.5, 0.01, 0, 100));
	finding = find_in_go(&spinning, 0.5, 0.4, 0, 100);
	assert_non_null(finding);
	assert_true(isnan(finding->cost_s));
}

static void add_team(struct sampled_job *job, const char *extra_work)
{
	add_stage(job, "app", 0.2, IN_REGION ";app/force:3", CALL_LOCK,
		  IN_REGION ";libgomp.so.1/GOMP_barrier");
	job_process(job, NO_RANK);
	job->profile->threads.items[1].process = 1;
	for (int bin = 0; bin < JOB_BINS; bin++) {
		job_run(job, 2, bin, 0.2, WORK_OTHER, IN_REGION ";app/force:3");
		job_run(job, 2, bin, 0.8, WORK_OTHER, extra_work);
	}
}

TEST(a_loop_is_uneven_only_in_work_that_its_threads_share)
{
	JOB_ON(uneven, 2);
	JOB_ON(serial, 2);

	add_team(&uneven, IN_REGION ";app/force:3");
	add_team(&serial, IN_REGION ";app/write_output:9");

	const struct fingerprint_finding *finding = find(&uneven, "thread-waits");

	assert_non_null(finding);
	assert_non_null(strstr(finding->advice, "schedule(dynamic)"));
	assert_float_equal(finding->cost_s, 4, 0.1);
	assert_null(find(&serial, "thread-waits"));
}

static void add_blocked(struct sampled_job *job, enum awaited awaited)
{
	int32_t id = job_process(job, NO_RANK);

	job_run(job, id, 0, 1, WORK_OTHER, "app/main");
	job_wait(job, id, 1, JOB_BINS, CALL_LOCK, IN_QUEUE);
	array_push(&job->profile->long_waits, {id, awaited, .from_ns = SECOND_NS, STILL_RUNNING});
}

TEST(one_thread_that_may_still_wake_means_no_hang)
{
	for (int awaited = 0; awaited < AWAITS_COUNT; awaited++) {
		JOB_ON(job, 2);

		add_blocked(&job, AWAITS_THREAD);
		add_blocked(&job, awaited);
		assert_int_equal(!!find(&job, "hang"), awaited >= AWAITS_PROCESS);
	}
}

#define IN_CHILD                                                                                   \
	"job.py/<module>:4;lib/python3.11/multiprocessing/process.py/BaseProcess.start:121;"       \
	"lib/python3.11/multiprocessing/process.py/BaseProcess._bootstrap:314;"

TEST(a_forked_child_is_not_placed_in_its_parents_frames)
{
	const char *stacks[] = {IN_CHILD
				"lib/python3.11/multiprocessing/util.py/_exit_function:360",
				IN_CHILD "job.py/work:2;lib/python3.11/queue.py/Queue.get:171"};
	JOB_ON(job, 2);

	for (size_t i = 0; i < COUNT_OF(stacks); i++) {
		int32_t id = job_process(&job, NO_RANK);

		job_run(&job, id, 0, 1, WORK_OTHER, "app/main");
		job_wait(&job, id, 1, JOB_BINS, CALL_LOCK, stacks[i]);
		array_push(&job.profile->long_waits,
			   {id, AWAITS_THREAD, .from_ns = SECOND_NS, STILL_RUNNING});
	}
	assert_non_null(
		strstr(find(&job, "hang")->summary,
		       "1 thread of app: work (job.py:2), in Queue.get. 1 child process of app "
		       "started by <module> (job.py:4): exiting."));
}

#define AT_MUTEX "app/main;app/transfer;libc.so.6/pthread_mutex_lock"
#define AT_PYTHON_LOCK "bank.py/transfer:7"
#define TICKER 3

struct lock_wait {
	const char *stack;
	int64_t lock;
	int32_t holder; /* a thread's id, or 0 */
};

struct ticking {
	double busy;
	enum call call;
	double released_s; /* of the first thread's earlier waits */
};

static const struct ticking heartbeat = {0.001, CALL_SLEEP, 0};

/* Threads 1 and 2 are blocked beside a ticker. Returns whether `hang` says that. */
static bool hang_says(const char *text, struct lock_wait first, struct lock_wait second,
		      struct ticking ticking)
{
	JOB_ON(job, 2);

	job_process(&job, NO_RANK);
	add_thread(&job, 0, JOB_BINS);
	add_thread(&job, 0, JOB_BINS);
	for (int32_t id = 1; id <= 2; id++) {
		const struct lock_wait *wait = id == 1 ? &first : &second;

		job_run(&job, id, 0, 1, WORK_OTHER, "app/main");
		job_wait(&job, id, 1, JOB_BINS, CALL_LOCK, wait->stack);
		array_push(&job.profile->long_waits,
			   {id, AWAITS_THREAD, SECOND_NS, STILL_RUNNING, wait->lock,
			    wait->holder ? 100 + wait->holder : 0});
	}
	for (int bin = 0; bin < JOB_BINS; bin++) {
		job_run(&job, TICKER, bin, ticking.busy, WORK_OTHER, "app/beat");
		job_wait(&job, TICKER, bin + ticking.busy, bin + 1, ticking.call, "app/beat");
	}
	add_waker(&job, 1, TICKER, WAKE_BY_LOCK, ticking.released_s);

	const struct fingerprint_finding *finding = find(&job, "hang");

	return finding && strstr(finding->summary, text);
}

TEST(mutexes_hang_beside_a_ticker_unless_it_holds_one)
{
	struct lock_wait for_second = {AT_MUTEX, 64, 2};

	assert_true(hang_says("job hangs", for_second, (struct lock_wait){AT_MUTEX, 128, 1},
			      heartbeat));
	assert_false(
		hang_says("", for_second, (struct lock_wait){AT_MUTEX, 128, TICKER}, heartbeat));
}

TEST(locks_without_holders_hang_only_if_they_differ_and_the_ticker_is_idle)
{
	struct lock_wait one = {AT_PYTHON_LOCK, 64, 0}, other = {AT_PYTHON_LOCK, 128, 0};

	assert_true(hang_says("probably hangs", one, other, heartbeat));
	assert_false(hang_says("", one, one, heartbeat));
	assert_false(hang_says("", one, (struct lock_wait){IN_QUEUE, 128, 0}, heartbeat));
	assert_false(hang_says("", one, other, (struct ticking){0.2, CALL_SLEEP, 0}));
	assert_false(hang_says("", one, other, (struct ticking){0.001, CALL_SOCKET, 0}));
	assert_false(hang_says("", one, other, (struct ticking){0.001, CALL_SLEEP, 0.5}));
}

/* The main thread is fed for 2 s, and then waits for 28 s while a ticker runs. */
static bool deserted_hangs(int32_t feeder, const char *first_wait, const char *feeders_wait)
{
	JOB_ON(job, 2);

	job_process(&job, NO_RANK);
	job.profile->bins = 30;
	job.profile->wall_ns = 30 * SECOND_NS;
	job_wait(&job, add_thread(&job, 0, 2), 0, 2, CALL_SLEEP, feeders_wait);
	add_thread(&job, 0, JOB_BINS);
	job_wait(&job, 1, 0, 2, CALL_LOCK, first_wait);
	job_wait(&job, 1, 2, 30, CALL_LOCK, IN_QUEUE);
	array_push(&job.profile->long_waits,
		   {1, AWAITS_THREAD, 2 * SECOND_NS, STILL_RUNNING, 64, 0});
	for (int bin = 0; bin < 30; bin++) {
		job_run(&job, TICKER, bin, 0.001, WORK_OTHER, "app/beat");
		job_wait(&job, TICKER, bin + 0.001, bin + 1, CALL_SLEEP, "app/beat");
	}
	add_waker(&job, 1, feeder, WAKE_BY_LOCK, 2);
	return find(&job, "hang");
}

TEST(a_queue_hangs_beside_a_ticker_only_if_another_kind_of_thread_fed_it)
{
	assert_true(deserted_hangs(2, IN_QUEUE, "app/produce"));
	assert_false(deserted_hangs(TICKER, IN_QUEUE, "app/produce"));
	assert_false(deserted_hangs(2, AT_MUTEX, "app/produce"));
	assert_false(deserted_hangs(2, IN_QUEUE, "app/beat"));
}

static bool ranks_hang(int world_size, const char *other_stack, enum work work)
{
	JOB_ON(job, 2);

	for (int rank = 0; rank < 2; rank++) {
		int32_t id = job_process(&job, rank);
		AUTO_FREE char *number = alloc_printf("PMI_RANK=%d", rank);
		AUTO_FREE char *size = alloc_printf("PMI_SIZE=%d", world_size);
		struct words *environment = &job.profile->processes.items[id - 1].environment;

		words_free(environment);
		*environment = WORDS(number, size);
		for (int bin = 0; bin < JOB_BINS; bin++) {
			job_run(&job, id, bin, 0.9, WORK_OTHER, bin ? IN_SEND : "app/main");
			job_run(&job, id, bin, 0.1, rank ? work : WORK_OTHER,
				rank ? other_stack : IN_SEND);
		}
	}

	const struct fingerprint_finding *finding = find(&job, "hang");

	if (finding)
		assert_non_null(strstr(finding->summary,
				       "Ranks 0-1: exchange (app.c:40) < main, in MPI_Send."));
	return finding;
}

TEST(ranks_hang_only_if_none_works_or_copies_and_all_are_seen)
{
	assert_true(ranks_hang(2, IN_SEND, WORK_OTHER));
	assert_false(ranks_hang(4, IN_SEND, WORK_OTHER));
	assert_false(ranks_hang(2, "app/main;app/solve", WORK_OTHER));
	assert_false(ranks_hang(2, IN_SEND ";libc.so.6/__memmove_avx_unaligned", WORK_OTHER));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_wait_is_followed_through_a_relay),
		cmocka_unit_test(more_producers_need_free_cores),
		cmocka_unit_test(a_trivial_stage_or_one_that_waits_for_room_is_not_starved),
		cmocka_unit_test(a_light_stage_is_starved_by_unpacking_or_by_a_thread_option),
		cmocka_unit_test(a_wait_is_followed_to_the_workers_of_each_batch),
		cmocka_unit_test(a_reader_is_starved_as_far_as_its_workers_are_idle),
		cmocka_unit_test(a_compressor_with_one_thread_holds_up_its_pipe),
		cmocka_unit_test(
			a_compressor_with_one_thread_is_a_serial_phase_after_a_threaded_step),
		cmocka_unit_test(a_main_thread_that_collects_many_items_is_starved_by_one_producer),
		cmocka_unit_test(a_threaded_tool_with_one_thread_starves_its_pipeline),
		cmocka_unit_test(one_worker_for_each_batch_shows_that_there_could_be_more),
		cmocka_unit_test(stages_that_take_turns_are_not_starved),
		cmocka_unit_test(other_programs_do_not_explain_a_contended_lock),
		cmocka_unit_test(passing_a_contended_mutex_between_cores_is_no_work),
		cmocka_unit_test(only_a_lock_is_contended_and_only_with_cores_to_spare),
		cmocka_unit_test(a_loop_is_uneven_only_in_work_that_its_threads_share),
		cmocka_unit_test(one_thread_that_may_still_wake_means_no_hang),
		cmocka_unit_test(mutexes_hang_beside_a_ticker_unless_it_holds_one),
		cmocka_unit_test(
			locks_without_holders_hang_only_if_they_differ_and_the_ticker_is_idle),
		cmocka_unit_test(
			a_queue_hangs_beside_a_ticker_only_if_another_kind_of_thread_fed_it),
		cmocka_unit_test(ranks_hang_only_if_none_works_or_copies_and_all_are_seen),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
