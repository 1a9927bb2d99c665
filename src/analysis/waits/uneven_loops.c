#include "analysis/waits/uneven_loops.h"

#include "analysis/waits/wait_marks.h"

/* A line is shared if other threads spend this much there, for each second of the busiest one. */
#define SHARED_LINE 0.02

struct region_time {
	int32_t process, region, frame, thread; /* the region is a function */
	int32_t region_frame;
	double seconds;
};

typedef ARRAY(struct region_time) region_time_list;

/* The frame that the OpenMP runtime called, or 0. */
static int32_t region_frame_of(struct wait_marks *marks, int32_t path)
{
	const struct code_paths *tree = marks->tree;

	while (path && wait_marks_of(marks, path) & MARK_OPENMP) {
		int32_t parent = tree->paths.items[path].parent;

		if (wait_marks_of_function(marks, path_frame(tree, parent)->function) & MARK_OPENMP)
			return tree->paths.items[path].frame;
		path = parent;
	}
	return 0;
}

static int compare_regions(const struct region_time *a, const struct region_time *b)
{
	return ORDER(a->process, b->process) ?: ORDER(a->region, b->region);
}

static int compare_times(const void *first, const void *second)
{
	const struct region_time *a = first, *b = second;

	return compare_regions(a, b) ?: ORDER(a->frame, b->frame) ?: ORDER(a->thread, b->thread);
}

static bool is_shared_line(const struct region_time *first, const struct region_time *end)
{
	double all_s = 0, most_s = 0, thread_s = 0;

	for (const struct region_time *time = first; time < end; time++) {
		thread_s = time->seconds +
			   (time > first && time->thread == time[-1].thread ? thread_s : 0);
		most_s = fmax(most_s, thread_s);
		all_s += time->seconds;
	}
	return all_s - most_s >= SHARED_LINE * most_s;
}

/* `thread_s` is scratch space by thread, all zeroes before and after. */
static struct uneven_loop measure(const struct region_time *first, const struct region_time *end,
				  double *thread_s, double waiting_s)
{
	struct uneven_loop loop = {0};
	double all_s = 0, busiest_line_s = 0, threads = 0;

	for (const struct region_time *line = first, *next = first; line < end; line = next) {
		double line_s = 0;

		while (next < end && next->frame == line->frame)
			line_s += next++->seconds;
		if (!is_shared_line(line, next))
			continue;
		for (const struct region_time *time = line; time < next; time++)
			thread_s[time->thread] += time->seconds;
		all_s += line_s;
		loop.frame = line_s > busiest_line_s ? line->region_frame : loop.frame;
		busiest_line_s = fmax(busiest_line_s, line_s);
	}
	for (const struct region_time *time = first; time < end; time++) {
		threads += thread_s[time->thread] > 0;
		loop.busiest_s = fmax(loop.busiest_s, thread_s[time->thread]);
		thread_s[time->thread] = 0;
	}
	if (threads > 1) {
		loop.mean_s = all_s / threads;
		loop.lost_s = fmin(loop.busiest_s - loop.mean_s, waiting_s / threads);
	}
	return loop;
}

struct uneven_loop uneven_loop_find(const struct code_profile *code)
{
	const struct profile *profile = code->profile;
	AUTO_WAIT_MARKS struct wait_marks marks = wait_marks_new(&code->tree);
	AUTO_FREE double *thread_s = alloc_zeroed(profile->threads.count + 1, sizeof(double));
	AUTO_FREE double *waiting_s = alloc_zeroed(profile->processes.count + 1, sizeof(double));
	region_time_list times = {0};
	struct uneven_loop worst = {0};

	array_each (time, &code->times) {
		int32_t process = process_of(profile, time->thread)->id;
		int32_t path = path_in_application(&code->tree, time->path);

		if (time->part == PART_SYNCHRONIZATION &&
		    wait_marks_of(&marks, time->path) & MARK_OPENMP)
			waiting_s[process] += time->seconds;
		if (time->part != PART_COMPUTE && time->part != PART_MEMORY &&
		    time->part != PART_UNKNOWN)
			continue;

		int32_t region = region_frame_of(&marks, path);

		if (region)
			array_push(&times, {process, code->tree.frames.items[region].function,
					    code->tree.paths.items[path].frame, time->thread,
					    region, time->seconds});
	}
	array_sort(&times, compare_times);
	for (size_t first = 0, end = 0; first < times.count; first = end) {
		while (end < times.count &&
		       !compare_regions(&times.items[first], &times.items[end]))
			end++;

		struct uneven_loop loop = measure(times.items + first, times.items + end, thread_s,
						  waiting_s[times.items[first].process]);

		worst = loop.lost_s > worst.lost_s ? loop : worst;
	}
	array_free(&times);
	return worst;
}
