#include "analysis/findings/lone_worker.h"

#include <sys/param.h>

#include "analysis/findings/fewer_threads.h"
#include "analysis/findings/parallel_work.h"
#include "analysis/findings/sampled_time.h"
#include "base/clock.h"
#include "base/text.h"

#define EXAMINED_EDGES 10
#define LEAST_WAITING 0.25
/* The share of a bin in which the worker must be busy to be what holds up the pipeline. */
#define LEAST_BUSY 0.7
#define LEAST_SPEEDUP 1.25
/* Few tools scale further, and one thread's profile cannot tell. */
#define MOST_THREADS 16

#define LOGGERS NAME_LIST("tee", "cat", "pv", "logger", "ts")
/* Unlike -t, these mean threads in any program. */
#define CLEAR_OPTIONS                                                                              \
	NAME_LIST("-threads", "--threads", "--nthreads", "--num-threads", "--num_threads",         \
		  "-num_threads")

static const struct threaded_tool {
	const char *const *programs;
	const char *const *commands; /* that take the option, or NULL for all */
	const char *const *options;
	bool has_one_by_default;
} tools[] = {
	{NAME_LIST("bwa", "bwa-mem2*"), NAME_LIST("mem", "aln", "bwasw"), NAME_LIST("-t"), true},
	{NAME_LIST("bowtie-align-*", "bowtie2-align-*", "hisat2-align-*"), NULL,
	 NAME_LIST("-p", "--threads"), true},
	{NAME_LIST("STAR", "STAR-*", "STARlong*"), NULL, NAME_LIST("--runThreadN"), true},
	{NAME_LIST("blast[npx]", "tblast[nx]"), NULL, NAME_LIST("-num_threads"), true},
	{NAME_LIST("minimap2"), NULL, NAME_LIST("-t"), false},
	{NAME_LIST("fastp"), NULL, NAME_LIST("-w", "--thread"), false},
};

static int64_t process_of_stage(const struct diagnosis *job, int32_t stage)
{
	return process_of(job->profile, job->waits->stages.items[stage].first_thread)->id;
}

static const struct threaded_tool *tool_of(const struct diagnosis *job, int64_t process)
{
	const char *command = words_at(command_line_of(job->profile, process), 1);

	for (size_t i = 0; i < COUNT_OF(tools); i++)
		if (text_matches_any(job->files->programs[process], tools[i].programs) &&
		    (!tools[i].commands || text_matches_any(command, tools[i].commands)))
			return &tools[i];
	return NULL;
}

/* As "Change -t 1 to -t 4" or "Add -t 4". NULL if no option is known to give it threads. */
static char *option_change(const struct diagnosis *job, int32_t stage, int threads)
{
	const struct profile_thread *thread =
		&job->profile->threads.items[job->waits->stages.items[stage].first_thread - 1];
	const struct words *arguments = command_line_of(job->profile, thread->process);
	const struct threaded_tool *tool = tool_of(job, thread->process);

	if (!tool)
		return is_main_thread(job->profile, thread)
			       ? count_option_change(arguments, CLEAR_OPTIONS, 1, threads)
			       : thread_option_change(job->profile, thread->process, 1, threads);
	words_each (word, arguments)
		if (text_starts_with_any(word, tool->options))
			return count_option_change(arguments, tool->options, 1, threads);
	return tool->has_one_by_default ? alloc_printf("Add %s %d", tool->options[0], threads)
					: NULL;
}

/* Whether native code starts the stage's threads for each batch, and joins them. */
static bool works_on_batches(const struct diagnosis *job, int32_t stage)
{
	bool is_joined = false;

	array_each (other, &job->waits->stages)
		is_joined |= other->workers == stage;
	array_each (time, &job->code->times)
		if (time->is_interpreted && job->waits->stage_of_thread[time->thread] == stage)
			return false;
	return is_joined && !tool_of(job, process_of_stage(job, stage));
}

/* A parent that collects the output, or a logger, is no stage of a pipeline. */
static bool is_starved_stage(const struct diagnosis *job, const struct wait_edge *edge)
{
	int64_t consumer = process_of_stage(job, edge->waiter);

	return !process_is_within(job->profile, process_of_stage(job, edge->holder), consumer) &&
	       edge->wake == WAKE_BY_WRITE && !edge->is_held_back &&
	       !text_is_in(job->files->programs[consumer], LOGGERS) &&
	       edge->time_s / job->waits->stages.items[edge->waiter].threads >=
		       LEAST_WAITING * fingerprint_application_s(job->fingerprint);
}

/* `cpu_s` is by stage. The next busiest stage limits what more threads can gain. */
static struct lone_worker choose_worker(const struct diagnosis *job, const struct wait_edge *edge,
					const double *cpu_s)
{
	struct lone_worker worker = {.edge = edge, .stage = edge->holder};
	double next_s = 0;

	for (size_t id = 1; id < job->waits->stages.count; id++)
		if (process_of_stage(job, id) == process_of_stage(job, edge->holder) &&
		    cpu_s[id] > cpu_s[worker.stage])
			worker.stage = id;
	for (size_t id = 1; id < job->waits->stages.count; id++) {
		const struct wait_stage *stage = &job->waits->stages.items[id];

		if (stage->end_ns > job->waits->stages.items[worker.stage].start_ns &&
		    stage->start_ns < job->waits->stages.items[worker.stage].end_ns &&
		    (int32_t)id != worker.stage)
			next_s = fmax(next_s, cpu_s[id] / stage->threads);
	}
	worker.needed = fmin(fmin(floor(usable_cores(job)), MOST_THREADS),
			     ceil(cpu_s[worker.stage] / next_s - 0.1));
	return worker;
}

static double price(const struct diagnosis *job, const struct lone_worker *worker)
{
	const struct profile *profile = job->profile;
	const struct fingerprint_cpu *cpu = &job->fingerprint->cpu;
	double behind_others = 1 - fmax(cpu->self_queued_s / cpu->run_queue_wait_s, 0);
	double active_s[PROFILE_MAX_BINS] = {0}, wanted_s[PROFILE_MAX_BINS] = {0};
	double length_s = 0, all_active_s = 0, all_wanted_s = 0, next_s = 0;
	AUTO_FREE double *thread_s = alloc_zeroed(profile->threads.count + 1, sizeof(*thread_s));

	array_each (time, &profile->times)
		if (row_is_active(time) &&
		    job->waits->stage_of_thread[time->key.thread] == worker->stage)
			active_s[time->key.bin] += seconds(time->ns);
	array_each (time, &profile->times) {
		int bin = time->key.bin;
		bool runs = time->key.state == TIME_RUNNING;

		if (!row_is_active(time) || active_s[bin] < LEAST_BUSY * bin_width_s(profile, bin))
			continue;
		wanted_s[bin] += seconds(time->ns) * (runs ? 1 : behind_others);
		if (runs && job->waits->stage_of_thread[time->key.thread] != worker->stage) {
			thread_s[time->key.thread] += seconds(time->ns);
			next_s = fmax(next_s, thread_s[time->key.thread]);
		}
	}
	for (int bin = 0; bin < profile->bins; bin++) {
		if (!wanted_s[bin])
			continue;
		length_s += bin_width_s(profile, bin);
		all_active_s += active_s[bin];
		all_wanted_s += wanted_s[bin];
	}

	double shortest_s = fmax(fmax(length_s - all_active_s, 0) + all_active_s / worker->needed,
				 fmax(all_wanted_s / usable_cores(job), next_s));

	return all_active_s < LEAST_SPEEDUP * length_s && length_s >= LEAST_SPEEDUP * shortest_s
		       ? length_s - shortest_s
		       : 0;
}

struct lone_worker lone_worker_find(const struct diagnosis *job)
{
	AUTO_FREE double *cpu_s = alloc_zeroed(job->waits->stages.count + 1, sizeof(*cpu_s));
	struct lone_worker worst = {0};

	array_each (thread, &job->profile->threads)
		cpu_s[job->waits->stage_of_thread[thread->id]] +=
			job->attribution->threads[thread->id].running_s;
	for (size_t i = 0; i < MIN(job->waits->edges.count, EXAMINED_EDGES); i++) {
		if (!is_starved_stage(job, &job->waits->edges.items[i]))
			continue;

		struct lone_worker worker = choose_worker(job, &job->waits->edges.items[i], cpu_s);
		AUTO_FREE char *change = option_change(job, worker.stage, worker.needed);

		if (worker.needed < 2 || !(change || works_on_batches(job, worker.stage)))
			continue;
		worker.saving_s = price(job, &worker);
		worst = worker.saving_s > worst.saving_s ? worker : worst;
	}
	return worst;
}

char *lone_worker_advice(const struct diagnosis *job, const struct lone_worker *worker,
			 const char *program)
{
	AUTO_FREE char *change = option_change(job, worker->stage, worker->needed);

	return change ? alloc_printf("%s for %s.", change, program)
		      : alloc_printf("Give %s %d threads: it starts only one for each batch.",
				     program, worker->needed);
}
