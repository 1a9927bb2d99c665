#include <sys/param.h>

#include "analysis/findings/fewer_threads.h"
#include "analysis/findings/finding.h"
#include "analysis/findings/lone_compressor.h"
#include "analysis/findings/lone_worker.h"
#include "analysis/findings/parallel_work.h"
#include "analysis/waits/wait_marks.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"

#define EXAMINED_EDGES 10
#define FEWEST_WAITS 8
#define LEAST_WAITING 0.25
/* A stage that works for less of its time only collects results. */
#define LEAST_WORK 0.05
/* Behind another program that computes, a light stage is a filter on that program's output. */
#define LEAST_WORK_BEHIND_PROGRAM 0.2
/* A main thread that only collects is starved if it takes this many items from a producer this
 * busy. */
#define FEWEST_ITEMS 24
#define BUSY_SHARE 0.8
#define STREAM_PARTS 4
#define LEAST_SPEEDUP 1.25
#define LEAST_SAVING 0.1
#define COMPUTING_SHARE 0.5
#define SAMPLING_SLACK_S 0.002

#define COMPRESSORS                                                                                \
	NAME_LIST("gzip", "gunzip", "zcat", "pigz", "bzip2", "bunzip2", "bzcat", "xz", "unxz",     \
		  "xzcat", "zstd", "zstdcat", "bgzip", "lz4")
#define FILTERS                                                                                    \
	NAME_LIST("tee", "cat", "dd", "pv", "grep", "sed", "cut", "tr", "head", "tail", "wc",      \
		  "uniq", "md5sum", "sha1sum", "sha256sum", "logger", "ts")

/* Bins from `first` up to `end`. */
struct stream_period {
	int first, end;
	double length_s;
};

/* Of one thread of a stage, on average. */
struct stage_times {
	double working_s, waiting_s, on_cpu_s, interpreted_s;
};

struct starvation {
	const struct wait_edge *edge;
	const struct wait_stage *consumer, *producer;
	const char *consumer_program, *producer_program;
	struct stage_place waiting, working;
	struct stream_period period;
	struct stage_times consuming, producing;
	bool shares_process, computes;
	double waiting_s, needed;
};

static bool is_wait_for_others(const struct time_key *key)
{
	return key->state == TIME_BLOCKED &&
	       (key->call == CALL_LOCK || key->call == CALL_PIPE || key->call == CALL_SOCKET);
}

/* From the stage's first wait to its last. Start-up and the use of the results lie outside. */
static struct stream_period find_period(const struct diagnosis *job, const struct starvation *found)
{
	const struct profile *profile = job->profile;
	double waiting_s[PROFILE_MAX_BINS] = {0};
	struct stream_period period = {PROFILE_MAX_BINS, 0, 0};

	array_each (time, &profile->times)
		if (job->waits->stage_of_thread[time->key.thread] == found->edge->waiter &&
		    is_wait_for_others(&time->key))
			waiting_s[time->key.bin] += seconds(time->ns);
	for (int bin = 0; bin < profile->bins; bin++) {
		if (waiting_s[bin] < LEAST_WAITING * bin_width_s(profile, bin) ||
		    (bin + 1) * profile->bin_ns < found->producer->start_ns ||
		    bin * profile->bin_ns > found->producer->end_ns)
			continue;
		period.first = MIN(period.first, bin + 1);
		period.end = bin;
	}
	if (period.end > period.first)
		period.length_s =
			bin_start_s(profile, period.end) - bin_start_s(profile, period.first);
	return period;
}

static struct stage_times times_of(const struct diagnosis *job, int32_t stage,
				   struct stream_period period)
{
	double threads = job->waits->stages.items[stage].threads;
	struct stage_times sum = {0};

	array_each (time, &job->profile->times) {
		const struct time_key *key = &time->key;

		if (job->waits->stage_of_thread[key->thread] != stage || key->bin < period.first ||
		    key->bin >= period.end)
			continue;

		struct row_time row =
			attributed_time(job->attribution, time - job->profile->times.items);

		if (key->state == TIME_RUNNING || key->state == TIME_RUNNABLE)
			sum.on_cpu_s += seconds(time->ns) / threads;
		else if (is_wait_for_others(key))
			sum.waiting_s += row.seconds / threads;
		else if (key->state == TIME_BLOCKED || row.part == PART_COMPUTE ||
			 row.part == PART_GPU)
			sum.working_s += row.seconds / threads;
	}
	array_each (time, &job->code->times)
		if (time->is_interpreted && job->waits->stage_of_thread[time->thread] == stage)
			sum.interpreted_s += time->seconds / threads;
	return sum;
}

/* How much faster the period could go before the job has used up its cores. */
static double room_on_cores(const struct diagnosis *job, struct stream_period period, double cores)
{
	const struct fingerprint_cpu *cpu = &job->fingerprint->cpu;
	/* Stages that wake each other are often put on one CPU although another is free. */
	double behind_others = 1 - fmax(cpu->self_queued_s / cpu->run_queue_wait_s, 0),
	       wanted_s = 0;

	array_each (time, &job->profile->times) {
		if (time->key.bin < period.first || time->key.bin >= period.end)
			continue;
		if (time->key.state == TIME_RUNNING)
			wanted_s += seconds(time->ns);
		else if (time->key.state == TIME_RUNNABLE)
			wanted_s += seconds(time->ns) * behind_others;
	}
	return cores * period.length_s / wanted_s;
}

/* The frames of generated code change as it is compiled, so only the calls below them count. */
static bool is_same_wait(const struct code_paths *tree, int32_t path, int32_t other)
{
	while (path != other && path && other &&
	       path_frame(tree, path)->function == path_frame(tree, other)->function) {
		if (!strcmp(path_function(tree, path)->name, "[generated code]"))
			return true;
		path = tree->paths.items[path].parent;
		other = tree->paths.items[other].parent;
	}
	return path == other;
}

/* When the stage was last seen in that path's innermost function of the application. */
static int64_t last_seen_ns(const struct diagnosis *job, int32_t stage, int32_t path,
			    bool is_blocked)
{
	const struct code_paths *tree = &job->code->tree;
	int32_t function = path_frame(tree, path_in_application(tree, path))->function;
	int64_t last_ns = 0;

	array_each (sample, &job->profile->call_tree.samples) {
		int32_t other = tree->path_of_node[sample->node];

		if (job->waits->stage_of_thread[sample->thread] == stage &&
		    (is_blocked ? is_same_wait(tree, path, other)
				: path_frame(tree, path_in_application(tree, other))->function ==
					  function))
			last_ns = MAX(last_ns, sample->to_ns);
	}
	return last_ns;
}

/*
 * At a queue in memory, a producer that waits for room looks like a consumer that waits for input.
 * But it waits in a call that adds, and the other stage still has a full queue to work off at the
 * end.
 */
static bool waits_for_room(const struct diagnosis *job, const struct starvation *found)
{
	const struct code_paths *tree = &job->code->tree;
	const struct wait_edge *edge = found->edge;

	if (edge->is_held_back || edge->wake != WAKE_BY_LOCK)
		return edge->is_held_back;
	for (int32_t path = found->waiting.path; path; path = tree->paths.items[path].parent) {
		if (text_matches_any(path_function(tree, path)->name,
				     NAME_LIST("put", "*[._:]put", "*[._:]put[(<_]*", "push*",
					       "*[._:]push*", "*[eE]nqueue*", "*[.:]send",
					       "*[.:]offer*")))
			return true;
		if (tree->paths.items[path].frame == found->waiting.frame)
			break;
	}

	double item_s = found->period.length_s * found->consumer->threads / edge->count;

	return seconds(last_seen_ns(job, edge->holder, found->working.path, false) -
		       last_seen_ns(job, edge->waiter, found->waiting.path, true)) >
	       item_s + SAMPLING_SLACK_S;
}

static bool is_java(const struct starvation *found)
{
	return !strcmp(found->consumer_program, "java");
}

static bool waits_at_queue(const struct diagnosis *job, const struct starvation *found)
{
	AUTO_WAIT_MARKS struct wait_marks all = wait_marks_new(&job->code->tree);
	unsigned marks = wait_marks_of(&all, found->waiting.path);

	if (job->attribution->stacks->by_id[found->waiting.stack].role >= ROLE_GPU)
		return false;
	if (found->edge->wake != WAKE_BY_LOCK)
		return true;
	/* The interpreter waits for its global lock at a condition. */
	if (marks & MARK_PYTHON && marks & MARK_CONDITION)
		return false;
	/* Within a program whose code has no names, there is nothing to point to. */
	if (found->shares_process && !found->working.frame && !is_java(found))
		return false;
	return !(marks & (MARK_OPENMP | MARK_POOL | MARK_BARRIER | MARK_MONITOR)) &&
	       (marks & MARK_CONDITION || !(marks & MARK_MUTEX) || !found->shares_process);
}

/* Two stages that take turns gain nothing from more of one. */
static bool take_turns(const struct starvation *found)
{
	double waiting_s = fmin(found->producing.waiting_s,
				found->producer->woken_s / found->producer->threads);

	return waiting_s > fmax(found->consuming.working_s / 2, 0.02 * found->period.length_s);
}

static bool decompresses(const struct diagnosis *job, const struct starvation *found)
{
	int64_t process = process_of(job->profile, found->producer->first_thread)->id;

	if (!text_is_in(found->producer_program, COMPRESSORS))
		return false;
	words_each (word, command_line_of(job->profile, process))
		if (text_is_in(word, NAME_LIST("--decompress", "--uncompress")) ||
		    (word[0] == '-' && word[1] != '-' && strchr(word, 'd')))
			return true;
	return text_matches_any(found->producer_program, NAME_LIST("*un*", "*cat"));
}

/* NULL unless the producer starts threads, and an option gives it as many as it has. */
static char *raise_option(const struct diagnosis *job, const struct starvation *found)
{
	const struct profile_thread *thread =
		&job->profile->threads.items[found->producer->first_thread - 1];

	return is_main_thread(job->profile, thread)
		       ? NULL
		       : thread_option_change(job->profile, thread->process,
					      found->producer->threads, found->needed);
}

/* Whether the consumer woke in every part of the period, and not only around one long wait. */
static bool wakes_throughout(const struct diagnosis *job, const struct starvation *found)
{
	struct stream_period period = found->period;
	unsigned parts = 0;

	array_each (time, &job->profile->times)
		if (row_is_active(time) && time->key.bin >= period.first &&
		    time->key.bin < period.end &&
		    job->waits->stage_of_thread[time->key.thread] == found->edge->waiter)
			parts |= 1U << STREAM_PARTS * (time->key.bin - period.first) /
					       (period.end - period.first);
	return parts == (1U << STREAM_PARTS) - 1;
}

/*
 * A program that hands its work to one producer, and collects the items in its main thread, is
 * built for several. Both ends must be in the user's code, since runtimes and libraries pass work
 * between their own threads too.
 */
static bool collects_from_one_producer(const struct diagnosis *job, const struct starvation *found)
{
	const struct profile *profile = job->profile;
	const struct profile_thread *consumer =
		&profile->threads.items[found->consumer->first_thread - 1];

	/* Java's main thread is not the process's first, but alone keeps the launcher's name. */
	return !strcmp(found->consumer_program, found->producer_program) &&
	       process_is_within(profile, process_of(profile, found->producer->first_thread)->id,
				 consumer->process) &&
	       found->consumer->start_ns <= found->producer->start_ns &&
	       found->producer->started == 1 && found->edge->count >= FEWEST_ITEMS &&
	       found->producing.on_cpu_s >= BUSY_SHARE * found->period.length_s &&
	       (is_java(found) ? !strcmp(consumer->name, "java")
			       : is_main_thread(profile, consumer) && found->waiting.frame &&
					 found->working.frame) &&
	       wakes_throughout(job, found);
}

static bool does_real_work(const struct diagnosis *job, const struct starvation *found)
{
	if (text_is_in(found->consumer_program, FILTERS) ||
	    text_is_in(found->consumer_program, COMPRESSORS))
		return false;

	AUTO_FREE char *option = raise_option(job, found);
	bool is_other_program = strcmp(found->consumer_program, found->producer_program) != 0;
	double least = is_other_program && found->computes &&
				       !text_is_in(found->producer_program, COMPRESSORS)
			       ? LEAST_WORK_BEHIND_PROGRAM
			       : LEAST_WORK;

	/* However light the consumer is, unpacking is no job's purpose, and an option is easy to
	 * change. */
	return found->consuming.working_s >= least * found->period.length_s ||
	       (is_other_program && found->computes && (option || decompresses(job, found))) ||
	       collects_from_one_producer(job, found);
}

/* Threads that take turns to read a batch and start workers for it are one consumer with those. */
static void count_workers(const struct diagnosis *job, struct starvation *found)
{
	struct stage_times workers = times_of(job, found->consumer->workers, found->period);

	found->consuming.working_s += workers.working_s;
	found->waiting_s = fmin(
		fmin(found->edge->time_s, found->consuming.waiting_s * found->consumer->threads),
		found->period.length_s - fmax(workers.on_cpu_s, workers.working_s));
}

/* Returns the wall time that more producers would save, or 0. */
static double examine(const struct diagnosis *job, const struct wait_edge *edge,
		      struct starvation *found)
{
	const struct wait_stage *stages = job->waits->stages.items;
	const struct profile_process *consumer =
		process_of(job->profile, stages[edge->waiter].first_thread);
	const struct profile_process *producer =
		process_of(job->profile, stages[edge->holder].first_thread);
	double cores = floor(
		fmin(job->fingerprint->allocation.cores, job->fingerprint->allocation.quota_cores));

	*found = (struct starvation){edge,
				     &stages[edge->waiter],
				     &stages[edge->holder],
				     job->files->programs[consumer->id],
				     job->files->programs[producer->id],
				     .shares_process = consumer == producer};
	if (edge->waiter == edge->holder || edge->wake == WAKE_BY_END ||
	    edge->count < FEWEST_WAITS ||
	    edge->time_s < LEAST_SAVING * fingerprint_application_s(job->fingerprint))
		return 0;
	found->period = find_period(job, found);
	found->consuming = times_of(job, edge->waiter, found->period);
	found->producing = times_of(job, edge->holder, found->period);

	double length_s = found->period.length_s;

	found->computes = found->producing.on_cpu_s > COMPUTING_SHARE * length_s;
	found->waiting_s =
		fmin(edge->time_s / found->consumer->threads, found->consuming.waiting_s);
	if (found->consumer->workers && found->consumer->workers != edge->holder)
		count_workers(job, found);
	if (!length_s || take_turns(found))
		return 0;

	double speedup = fmin(length_s / fmax(length_s - found->waiting_s, LEAST_WORK * length_s),
			      room_on_cores(job, found->period, cores));

	found->needed = fmin(ceil(found->producer->threads * speedup - 0.1),
			     found->computes ? cores : INFINITY);
	speedup = fmin(speedup, found->needed / found->producer->threads);
	if (!(speedup >= LEAST_SPEEDUP))
		return 0;
	found->waiting = wait_graph_waiting_place(job->waits, edge);
	found->working = wait_graph_working_place(job->waits, edge->holder);
	if (!does_real_work(job, found) || !waits_at_queue(job, found) ||
	    waits_for_room(job, found))
		return 0;
	/* More workers for each batch do not shorten the time between batches. */
	return length_s * (1 - 1 / speedup) * found->producer->alive_s /
	       seconds(found->producer->end_ns - found->producer->start_ns);
}

static char *in_place(const struct diagnosis *job, struct fingerprint_finding *out, int32_t frame)
{
	AUTO_FREE char *place = frame ? finding_frame(out, &job->code->tree, frame) : NULL;

	return place ? alloc_printf(" in %s", place) : alloc_string("");
}

/* Without a perf map, Java's code has no names, but its threads do. NULL for all others. */
static char *name_java_thread(const struct diagnosis *job, const struct starvation *found,
			      struct fingerprint_finding *out)
{
	const char *name = job->profile->threads.items[found->producer->first_thread - 1].name;

	return !found->working.frame && is_java(found) && found->shares_process && *name
		       ? finding_name(out, NAMED_FUNCTION, name)
		       : NULL;
}

static char *advise(const struct diagnosis *job, const struct starvation *found,
		    const char *program, struct fingerprint_finding *out)
{
	const struct code_paths *tree = &job->code->tree;
	const struct code_function *function =
		&tree->functions.items[tree->frames.items[found->working.frame].function];
	bool is_own_program = !strcmp(found->consumer_program, found->producer_program);
	double threads = found->producer->threads;
	const char *substitute = parallel_compressor_for(found->producer_program);
	AUTO_FREE char *option = raise_option(job, found);

	if (option && !is_own_program)
		return alloc_printf("%s for %s.", option, program);
	if (found->computes && decompresses(job, found))
		return alloc_printf(
			"%s%s%s the input uncompressed or in a faster format such as zstd.",
			substitute ? "Use " : "", substitute ?: "",
			substitute ? " instead, or store" : "Store");
	if (!is_own_program)
		return alloc_printf(
			"Give %s %.0f threads or copies instead of %.0f, each with a part "
			"of the input.",
			program, found->needed, threads);

	AUTO_FREE char *thread = name_java_thread(job, found, out);
	AUTO_FREE char *name = found->working.frame
				       ? finding_name(out, NAMED_FUNCTION, function->name)
			       : thread ? alloc_printf("the work of thread %s", thread)
					: NULL;
	bool needs_processes =
		found->shares_process &&
		found->producing.interpreted_s > COMPUTING_SHARE * found->period.length_s;

	return alloc_printf(
		"Run %s in %.0f %s instead of %.0f%s.%s", name ?: "the producer", found->needed,
		found->shares_process && !needs_processes ? "threads" : "processes", threads,
		needs_processes ? " thread, since Python's threads take turns" : "",
		found->computes ? "" : " They mostly wait, so they need no more cores.");
}

static void describe_lone_worker(const struct diagnosis *job, const struct lone_worker *worker,
				 struct fingerprint_finding *out)
{
	const struct wait_stage *waiter = &job->waits->stages.items[worker->edge->waiter];
	int64_t thread = job->waits->stages.items[worker->stage].first_thread;
	const char *program = job->files->programs[process_of(job->profile, thread)->id];
	AUTO_FREE char *working =
		in_place(job, out, wait_graph_working_place(job->waits, worker->stage).frame);
	AUTO_FREE char *consumer = finding_name(
		out, NAMED_PROGRAM,
		job->files->programs[process_of(job->profile, waiter->first_thread)->id]);
	AUTO_FREE char *producer = finding_name(out, NAMED_PROGRAM, program);

	out->cost_s = worker->saving_s;
	out->program = text_reversible(program);
	out->summary = alloc_printf(
		"%s waited for input for %s of the run. It came from %s, which computed%s with one "
		"thread while cores were free.",
		consumer,
		SHARE_TEXT(fmin(worker->edge->time_s / waiter->threads /
					fingerprint_application_s(job->fingerprint),
				1)),
		producer, working);
	out->advice = lone_worker_advice(job, worker, producer);
}

static bool starved_consumer_detect(const struct diagnosis *job, struct fingerprint_finding *out)
{
	struct starvation worst = {0}, found;
	double least_s = LEAST_SAVING * fingerprint_application_s(job->fingerprint);
	double most_s = least_s;

	for (size_t i = 0; i < MIN(job->waits->edges.count, EXAMINED_EDGES); i++) {
		double saving_s = examine(job, &job->waits->edges.items[i], &found);

		if (saving_s > most_s) {
			most_s = saving_s;
			worst = found;
		}
	}

	struct lone_worker worker = lone_worker_find(job);
	struct lone_compressor compressor = lone_compressor_find(job);

	/* An option is easier to change than code, so it need not save as much. */
	if (compressor.neighbour &&
	    compressor.saving_s > fmax(least_s, fmax(most_s, worker.saving_s) / 2)) {
		lone_compressor_describe(job, &compressor, out);
		return true;
	}
	/* Of two accounts of one producer, the one that knows its option is better. */
	if (worker.saving_s >
	    (worst.edge && worst.edge->holder != worker.stage ? most_s : least_s)) {
		describe_lone_worker(job, &worker, out);
		return true;
	}
	if (!worst.edge)
		return false;

	AUTO_FREE char *working = in_place(job, out, worst.working.frame);
	AUTO_FREE char *waiting = in_place(job, out, worst.waiting.frame);
	AUTO_FREE char *consumer = finding_name(out, NAMED_PROGRAM, worst.consumer_program);
	AUTO_FREE char *producer = finding_name(out, NAMED_PROGRAM, worst.producer_program);
	AUTO_FREE char *thread = name_java_thread(job, &worst, out);
	AUTO_FREE char *label = thread ? alloc_printf(" (%s)", thread) : NULL;
	double threads = worst.producer->threads;

	out->cost_s = most_s;
	out->program = text_reversible(worst.producer_program);
	out->summary = alloc_printf(
		"%s waited%s for input for %s of the run. It came from %.0f %s%s of %s%s, which "
		"mostly %s%s.",
		consumer, waiting,
		SHARE_TEXT(worst.waiting_s / fingerprint_application_s(job->fingerprint)), threads,
		worst.shares_process ? "thread" : "process",
		threads == 1	       ? ""
		: worst.shares_process ? "s"
				       : "es",
		producer, label ?: "", worst.computes ? "computed" : "slept or waited", working);
	out->advice = advise(job, &worst, producer, out);
	return true;
}

const struct finding_rule starved_consumer_rule = {
	.id = "starved-consumer",
	.detect = starved_consumer_detect,
	.explains = NAME_LIST("thread-waits", "serial-phase", "idle-cores"),
};
