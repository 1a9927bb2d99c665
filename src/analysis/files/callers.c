#include "analysis/files/callers.h"

#include <string.h>

#include "analysis/code/user_code.h"
#include "base/clock.h"

/* A function with less of the time than this would mislead. */
#define LEAST_CALLER_SHARE 0.1

static int compare_uses(const void *first, const void *second)
{
	const struct sampled_caller *a = first, *b = second;

	return ORDER(a->name, b->name) ?: ORDER(a->process, b->process);
}

struct file_callers file_callers_find(const struct profile *profile, const struct code_paths *tree)
{
	/* By path: its user's frame plus 1, once that was looked for. */
	AUTO_FREE int32_t *frames = alloc_zeroed(tree->paths.count + 1, sizeof(*frames));
	struct file_callers callers = {.tree = tree};

	array_each (sample, &profile->call_tree.samples) {
		if (!sample->path || !sample->node || !sample->ns)
			continue;

		int32_t path = tree->path_of_node[sample->node];

		frames[path] = frames[path] ?: user_frame_of(tree, path) + 1;
		array_push(&callers.samples,
			   {sample->path, profile->threads.items[sample->thread - 1].process,
			    frames[path] - 1, sample->operation, sample->has_failed,
			    sample->is_large, seconds(sample->ns)});
	}
	array_sort(&callers.samples, compare_uses);
	return callers;
}

void file_callers_free(struct file_callers *callers)
{
	array_free(&callers->samples);
}

void file_callers_collect(const struct file_callers *callers, const struct profile_use *use,
			  unsigned operations, sampled_caller_list *samples)
{
	const struct sampled_caller key = {.name = use->name, .process = use->process};
	const struct sampled_caller *all = callers->samples.items;
	size_t low = 0, count = callers->samples.count;

	for (size_t high = count; low < high;) {
		size_t middle = (low + high) / 2;

		if (compare_uses(&all[middle], &key) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	for (; low < count && !compare_uses(&all[low], &key); low++)
		if (all[low].has_failed == (use->error != 0) &&
		    operations >> all[low].operation & 1 &&
		    !(operations & ONLY_SMALL_REQUESTS && all[low].is_large))
			array_push(samples, all[low]);
}

struct frame_time {
	int32_t function, frame;
	double time_s, function_s;
};

static int compare_frames(const void *first, const void *second)
{
	const struct frame_time *a = first, *b = second;

	return ORDER(a->function, b->function) ?: ORDER(a->frame, b->frame);
}

static int compare_times(const void *first, const void *second)
{
	const struct frame_time *a = first, *b = second;

	return ORDER(b->function_s, a->function_s) ?: compare_frames(a, b);
}

typedef ARRAY(struct frame_time) frame_time_list;

/* Leaves one entry for each function, with its busiest frame. */
static void sum_by_function(frame_time_list *times)
{
	size_t kept = 0;

	array_sort(times, compare_frames);
	for (size_t next = 0; next < times->count;) {
		struct frame_time frame = times->items[next++];

		while (next < times->count && times->items[next].frame == frame.frame)
			frame.time_s += times->items[next++].time_s;
		if (!kept || times->items[kept - 1].function != frame.function)
			times->items[kept++] = frame;

		struct frame_time *sum = &times->items[kept - 1];

		sum->function_s += frame.time_s;
		if (frame.time_s > sum->time_s) {
			sum->frame = frame.frame;
			sum->time_s = frame.time_s;
		}
	}
	times->count = kept;
}

size_t file_callers_rank(const struct file_callers *callers, const sampled_caller_list *samples,
			 struct ranked_caller *ranked, size_t room)
{
	const struct code_paths *tree = callers->tree;
	frame_time_list times = {0};
	double all_s = 0;
	size_t count = 0;

	array_each (sample, samples) {
		all_s += sample->time_s;
		if (sample->frame)
			array_push(&times, {tree->frames.items[sample->frame].function,
					    sample->frame, sample->time_s, 0});
	}
	sum_by_function(&times);
	array_sort(&times, compare_times);
	array_each (time, &times)
		if (count < room && time->function_s >= LEAST_CALLER_SHARE * all_s)
			ranked[count++] =
				(struct ranked_caller){&tree->functions.items[time->function],
						       &tree->frames.items[time->frame]};
	array_free(&times);
	return count;
}

char *caller_source(const struct ranked_caller *caller)
{
	const struct code_frame *frame = caller->frame;

	return frame->file && frame->line
		       ? alloc_printf("%s:%d", basename(frame->file), frame->line)
		       : NULL;
}
