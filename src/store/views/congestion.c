#include "store/views/congestion.h"

#include <string.h>

#include "base/map.h"

/* Start times are whole seconds, so a shorter overlap may not be real. */
#define SHORTEST_OVERLAP_S 1

static int compare_intervals(const void *first, const void *second)
{
	const struct busy_interval *a = first, *b = second;

	return strcmp(a->file_system, b->file_system) ?: ORDER(a->start_s, b->start_s);
}

static const struct busy_job *add_job(struct congestion *congestion, const struct job_row *job,
				      size_t serial)
{
	struct busy_job busy = {serial, alloc_string(job->id), alloc_string(job->user),
				alloc_string(job->program),
				alloc_string(job->paths.count ? *job->paths.items : NULL)};

	return *array_push(&congestion->jobs, {alloc_copy(&busy, sizeof(busy))});
}

void congestion_add(struct congestion *congestion, const struct job_row *job, size_t serial)
{
	double origin_s = job_start_s(job);
	const struct busy_job *added = NULL;

	array_each (file_system, &job->file_systems) {
		bool is_shared = file_system->is_shared.is_true;

		array_each (busy, &file_system->busy) {
			double start_s = origin_s + busy->start_s, end_s = origin_s + busy->end_s;

			if (!(start_s < end_s && end_s < 0x1p40 && start_s > 0))
				continue;
			added = added ?: add_job(congestion, job, serial);
			array_push(&congestion->intervals,
				   {alloc_printf("%s%s%s", is_shared ? "" : file_system->node ?: "",
						 is_shared ? "" : ":", file_system->path ?: ""),
				    start_s, end_s, added, IO_TOTALS_OF(busy)});
		}
	}
}

struct row_of_job {
	size_t serial;
	size_t index;
};

/* `active` has every interval that reaches into the overlap. */
static void add_overlap(congestion_row_list *rows, const busy_interval_list *active, double start_s,
			double end_s)
{
	CLEANUP(map_clear) struct map by_job = MAP_OF(struct row_of_job, serial);
	size_t first = rows->count;
	double all_time_s = 0;

	array_each (interval, active) {
		double share = (fmin(interval->end_s, end_s) - fmax(interval->start_s, start_s)) /
			       (interval->end_s - interval->start_s);

		if (share <= 0 || end_s - start_s < SHORTEST_OVERLAP_S)
			continue;

		struct row_of_job *entry = map_obtain(&by_job, &interval->job->serial);

		if (!rows->items || first + by_job.count > rows->count) {
			entry->index = rows->count;
			array_push(rows, {interval->file_system, start_s, end_s - start_s,
					  .job = interval->job, .io = NO_IO_TOTALS,
					  .position = entry->index});
		}
		io_totals_add(&rows->items[entry->index].io, interval->io, share);
		total_add(&all_time_s, share * interval->io.time_s);
	}
	for (size_t i = first; i < rows->count; i++) {
		rows->items[i].jobs = by_job.count;
		rows->items[i].all_time_s = all_time_s;
	}
}

static void drop_ended(busy_interval_list *active, double now_s)
{
	size_t kept = 0;

	array_each (interval, active)
		if (interval->end_s > now_s)
			active->items[kept++] = *interval;
	active->count = kept;
}

/* Sweeps one file system's intervals by start time. An overlap lasts while two jobs are busy. */
static void find_overlaps(congestion_row_list *rows, const struct busy_interval *intervals,
			  size_t count)
{
	busy_interval_list active = {0};
	const struct busy_interval *last_to_end = intervals;
	double start_s = 0, end_s = 0; /* of the current overlap; end_s is 0 outside one */

	for (const struct busy_interval *next = intervals; next < intervals + count; next++) {
		if (next->start_s > end_s) {
			if (end_s)
				add_overlap(rows, &active, start_s, end_s);
			if (end_s || active.count == active.capacity)
				drop_ended(&active, next->start_s);
			end_s = 0;
		}
		array_push(&active, *next);
		if (last_to_end->end_s > next->start_s &&
		    last_to_end->job->serial != next->job->serial) {
			start_s = end_s ? start_s : next->start_s;
			end_s = fmax(end_s, fmin(last_to_end->end_s, next->end_s));
		}
		last_to_end = next->end_s > last_to_end->end_s ? next : last_to_end;
	}
	if (end_s)
		add_overlap(rows, &active, start_s, end_s);
	array_free(&active);
}

static int compare_rows(const void *first, const void *second)
{
	const struct congestion_row *a = first, *b = second;

	return total_order(a->all_time_s, b->all_time_s)
		       ?: total_order(a->io.time_s, b->io.time_s) ?: ORDER(a->position, b->position);
}

void congestion_find(struct congestion *congestion)
{
	const busy_interval_list *all = &congestion->intervals;

	array_sort(all, compare_intervals);
	for (size_t first = 0, end = 0; first < all->count; first = end) {
		while (end < all->count &&
		       !strcmp(all->items[end].file_system, all->items[first].file_system))
			end++;
		find_overlaps(&congestion->rows, all->items + first, end - first);
	}
	array_sort(&congestion->rows, compare_rows);
}

void congestion_free(struct congestion *congestion)
{
	array_each (job, &congestion->jobs) {
		free((*job)->id);
		free((*job)->user);
		free((*job)->program);
		free((*job)->path);
		free(*job);
	}
	array_each (interval, &congestion->intervals)
		free(interval->file_system);
	array_free(&congestion->jobs);
	array_free(&congestion->intervals);
	array_free(&congestion->rows);
}
