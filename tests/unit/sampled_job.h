/*
 * A profile in memory, of threads whose time a test states stack by stack. A stack is written from
 * its outermost frame, as in "app/main:3;app/solve:12+step:5;libc.so.6/memcpy".
 *
 *     OBJECT/NAME[:LINE]   a native function; with a line, it is in the file OBJECT.c
 *     ...+NAME[:LINE]      a call that was inlined into it
 *     FILE.py/NAME:LINE    a Python function
 *     OBJECT/0xOFFSET      an address without a symbol
 *     cut                  frames that could not be unwound
 *
 * Nothing is shared between stacks, so the analysis has to join every duplicate.
 */
#pragma once

#include "unit.h"

#include "analysis/analysis.h"
#include "analysis/code/function_table.h"
#include "base/clock.h"
#include "base/text.h"
#include "scene.h"

#define JOB_BINS 10 /* of a second each */

struct sampled_job {
	struct profile *profile;
	struct fingerprint *fingerprint;
	struct analysis_details details;
};

static inline void job_free(struct sampled_job *job)
{
	analysis_details_free(&job->details);
	fingerprint_free(&job->fingerprint);
	profile_free(&job->profile);
}

static inline struct sampled_job job_new(void)
{
	struct profile *profile = alloc_zeroed(1, sizeof(*profile));

	*profile = (struct profile){
		.wall_ns = JOB_BINS * SECOND_NS, .bin_ns = SECOND_NS, .bins = JOB_BINS};
	array_push(&profile->readings,
		   {alloc_string("cache"), alloc_string("3"), alloc_string("bytes"), 16 << 20});
	return (struct sampled_job){.profile = profile};
}

#define JOB(name) CLEANUP(job_free) struct sampled_job name = job_new()

/* Returns the id of a live process and of its one thread. The rank may be NO_RANK. */
static inline int32_t job_process(struct sampled_job *job, int rank)
{
	struct profile *profile = job->profile;
	int32_t id = profile->processes.count + 1;
	AUTO_FREE char *variable = alloc_printf("%s=%d", rank == NO_RANK ? "N" : "PMI_RANK", rank);

	array_push(&profile->processes, {.id = id,
					 .pid = 100 + id,
					 .end_ns = STILL_RUNNING,
					 .program = alloc_string("app"),
					 .environment = WORDS(variable)});
	array_push(&profile->threads,
		   {.id = id, .process = id, .tid = 100 + id, .end_ns = STILL_RUNNING});
	return id;
}

static inline int32_t job_object(struct sampled_job *job, const char *name)
{
	array_each (object, &job->profile->objects)
		if (!strcmp(basename(object->path), name))
			return object->id;

	int64_t id = job->profile->objects.count + 1;

	array_push(&job->profile->objects, {.id = id, .path = alloc_printf("/usr/lib/%s", name)});
	return id;
}

static inline enum language job_language(const char *home)
{
	return strstr(home, ".py")  ? LANGUAGE_PYTHON
	       : strstr(home, ".R") ? LANGUAGE_R
				    : LANGUAGE_NATIVE;
}

static inline void job_add_line(struct call_tree *tree, const char *home, char *call)
{
	enum language language = job_language(home);
	char *colon = strrchr(call, ':');
	int line = colon ? strtol(colon + 1, NULL, 10) : 0;

	if (line) {
		*colon = '\0';
		array_push(&tree->sources, {alloc_printf("/src/%s%s", home,
							 language == LANGUAGE_NATIVE ? ".c" : "")});
	}

	int32_t source = line ? tree->sources.count : 0;

	array_push(&tree->functions, {language, alloc_string(call), source, line != 0});
	array_push(&tree->lines, {tree->locations.count, tree->functions.count, source, line});
}

static inline int32_t job_location(struct sampled_job *job, const char *frame)
{
	struct call_tree *tree = &job->profile->call_tree;
	AUTO_FREE char *home = alloc_string(frame);
	char *calls = strrchr(home, '/');

	if (!calls)
		return LOCATION_CUT;
	*calls++ = '\0';

	struct profile_location *location = array_push(
		&tree->locations,
		{.object = job_language(home) == LANGUAGE_NATIVE ? job_object(job, home) : 0,
		 .first_line = tree->lines.count});

	if (text_starts_with(calls, "0x")) {
		location->offset = strtoull(calls, NULL, 16);
		return tree->locations.count;
	}
	for (char *plus; (plus = strrchr(calls, '+')); *plus = '\0')
		job_add_line(tree, home, plus + 1);
	job_add_line(tree, home, calls);
	location->line_count = tree->lines.count - location->first_line;
	return tree->locations.count;
}

static inline int32_t job_node(struct sampled_job *job, const char *stack)
{
	struct call_tree *tree = &job->profile->call_tree;
	AUTO_FREE char *copy = alloc_string(stack);
	int32_t node = 0;

	for (char *rest = copy; rest;) {
		int32_t location = job_location(job, strsep(&rest, ";"));

		array_push(&tree->nodes, {node, location});
		node = tree->nodes.count;
	}
	return node;
}

/* The chain of libraries that classifies the stack's time. */
static inline int32_t job_chain(struct sampled_job *job, const char *stack)
{
	const char *object = strstr(stack, "libmpi") ? "libmpi.so.40" : "app";
	const char *symbol =
		strstr(stack, "MPI_Init") || strstr(stack, "MPI_Finalize") ? "MPI_Init" : NULL;
	int32_t id = job_object(job, object);

	array_each (frame, &job->profile->frames)
		if (frame->object == id && !frame->symbol == !symbol)
			return frame->stack;
	array_push(&job->profile->frames, {++job->profile->stack_count, id, alloc_string(symbol)});
	return job->profile->stack_count;
}

static inline void job_count(struct sampled_job *job, struct time_key key, double time_s)
{
	struct profile_time *row = NULL;

	array_each (time, &job->profile->times)
		row = memcmp(&time->key, &key, sizeof(key)) ? row : time;
	row = row ?: array_push(&job->profile->times, {.key = key});
	row->ns += time_s * SECOND_NS;
	row->samples += key.state == TIME_SAMPLED ? lround(time_s * 100) : 0;
}

/* The stack may be NULL for time whose samples were thinned away. */
static inline void job_run(struct sampled_job *job, int32_t thread, int bin, double time_s,
			   enum work work, const char *stack)
{
	struct time_key key = {thread, job_chain(job, stack ?: ""), bin, TIME_SAMPLED,
			       .work = work};
	int32_t node = stack ? job_node(job, stack) : 0;
	int64_t at_ns = bin * SECOND_NS + SECOND_NS / 2;

	job_count(job, key, time_s);
	job_count(job, (struct time_key){thread, .bin = bin, .state = TIME_RUNNING}, time_s);
	for (long i = 0; stack && i < lround(time_s * 100); i++)
		array_push(&job->profile->call_tree.samples,
			   {thread, key.stack, TIME_SAMPLED, CALL_NONE, work, node,
			    .from_ns = at_ns, at_ns, SECOND_NS / 100});
}

static inline void job_wait(struct sampled_job *job, int32_t thread, double from_s, double to_s,
			    enum call call, const char *stack)
{
	struct time_key key = {thread, job_chain(job, stack), .state = TIME_BLOCKED, .call = call};
	int32_t node = job_node(job, stack);

	for (key.bin = from_s; key.bin < to_s; key.bin++)
		job_count(job, key, fmin(to_s, key.bin + 1) - fmax(from_s, key.bin));
	array_push(&job->profile->call_tree.samples,
		   {thread, key.stack, TIME_BLOCKED, call, WORK_UNSEEN, node,
		    .from_ns = from_s * SECOND_NS, to_s * SECOND_NS, (to_s - from_s) * SECOND_NS});
}

static inline void job_queue(struct sampled_job *job, int32_t thread, int bin, double time_s)
{
	job_count(job, (struct time_key){thread, .bin = bin, .state = TIME_RUNNABLE}, time_s);
}

static inline int job_compare_times(const void *first, const void *second)
{
	const struct profile_time *a = first, *b = second;

	return ORDER(a->key.thread, b->key.thread) ?: ORDER(a->key.bin, b->key.bin);
}

static inline int job_compare_samples(const void *first, const void *second)
{
	const struct profile_stack_sample *a = first, *b = second;

	return ORDER(a->thread, b->thread) ?: ORDER(a->from_ns, b->from_ns);
}

static inline const struct fingerprint *job_analyse(struct sampled_job *job)
{
	array_sort(&job->profile->times, job_compare_times);
	array_sort(&job->profile->call_tree.samples, job_compare_samples);
	job->fingerprint =
		analysis_with_details(job->profile, &(struct libraries){0}, &job->details);
	return job->fingerprint;
}

/* As pick, for the rows that answer a query. */
static inline char *job_pick(const struct sampled_job *job, struct function_query query,
			     const char *keys)
{
	AUTO_FINGERPRINT struct fingerprint *holder = fingerprint_new();

	holder->functions = function_table_build(&job->details.code, &query).rows;
	return pick_from(holder, "functions", keys);
}
