#include "store/views/waste.h"

#include <string.h>

#include "store/views/totals.h"

static struct waste_row *row_for(struct waste_totals *totals, const char *group)
{
	size_t number = text_index_add(&totals->groups, group ?: "");

	if (number >= totals->rows.count)
		array_push(&totals->rows,
			   {alloc_string(group), number, 0, NAN, NAN, NAN, NAN, .wall_s = NAN,
			    .all_core_hours = NAN, .all_gib_hours = NAN});
	return &totals->rows.items[number];
}

void waste_add(struct waste_totals *totals, const char *group, const struct job_row *job)
{
	struct waste_row *row = row_for(totals, group);

	row->jobs++;
	if (job->state && !strcmp(job->state, job_state_names[JOB_RUNNING]))
		row->running_jobs++;
	else if (job->state && strcmp(job->state, job_state_names[JOB_COMPLETED]) != 0)
		row->failed_jobs++;
	total_add(&row->wall_s, job->wall_s);
	total_add(&row->all_core_hours, job->core_hours);
	total_add(&row->all_gib_hours, job->gib_hours);
	if (isnan(job->idle_core_hours))
		return;
	row->judged_jobs++;
	total_add(&row->core_hours, job->core_hours);
	total_add(&row->idle_core_hours, job->idle_core_hours);
	total_add(&row->gib_hours, isnan(job->idle_gib_hours) ? NAN : job->gib_hours);
	total_add(&row->idle_gib_hours, job->idle_gib_hours);
}

static int compare_idle_hours(const void *first, const void *second)
{
	const struct waste_row *a = first, *b = second;

	return total_order(a->idle_core_hours, b->idle_core_hours)
		       ?: total_order(a->idle_gib_hours, b->idle_gib_hours)
				  ?: ORDER(a->position, b->position);
}

static int compare_hours(const void *first, const void *second)
{
	const struct waste_row *a = first, *b = second;

	return total_order(a->all_core_hours, b->all_core_hours) ?: ORDER(b->jobs, a->jobs)
		       ?: ORDER(a->position, b->position);
}

void waste_sort(struct waste_totals *totals, bool by_idle_hours)
{
	array_sort(&totals->rows, by_idle_hours ? compare_idle_hours : compare_hours);
}

void waste_free(struct waste_totals *totals)
{
	array_each (row, &totals->rows)
		free(row->group);
	array_free(&totals->rows);
	text_index_free(&totals->groups);
}
