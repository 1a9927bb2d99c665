#include "store/views/jobs.h"

#include <string.h>
#include <sys/param.h>
#include <time.h>

#include "base/text.h"

/* An imported id is unique only within its file: Nextflow numbers each pipeline's tasks from 1. */
static bool has_scheduler_id(const struct run_summary *run)
{
	return run->row.job_id && run->usage->recorded;
}

static int compare_jobs(const struct run_summary *a, const struct run_summary *b,
			const void *unused)
{
	(void)unused;
	if (has_scheduler_id(a) != has_scheduler_id(b))
		return has_scheduler_id(a) ? -1 : 1;
	if (has_scheduler_id(a))
		return strcmp(a->row.job_id, b->row.job_id)
			       ?: strcmp(a->row.user ?: "", b->row.user ?: "");
	return strcmp(a->row.path, b->row.path) ?: strcmp(a->row.job_id ?: "", b->row.job_id ?: "");
}

static size_t end_of_job(const run_list *runs, size_t first)
{
	size_t end = first + 1;

	while (end < runs->count && !compare_jobs(runs->items[first], runs->items[end], NULL))
		end++;
	return end;
}

/* Merged and nested profiles repeat the work of others. Only a job's lowest level is kept. */
static int redundancy(const struct run_summary *run)
{
	return run->usage->is_nested.is_true
		       ? 2
		       : text_is_in(run->usage->recorded, NAME_LIST("merged"));
}

job_run_groups jobs_group(run_list *runs)
{
	job_run_groups jobs = {0};

	run_list_sort(runs, compare_jobs, NULL);
	for (size_t first = 0, end; first < runs->count; first = end) {
		int least = redundancy(runs->items[first]);

		end = end_of_job(runs, first);
		for (size_t i = first; i < end; i++)
			least = MIN(least, redundancy(runs->items[i]));
		for (size_t i = first; i < end; i++)
			if (redundancy(runs->items[i]) > least)
				summary_free(&runs->items[i]);
	}
	run_list_compact(runs);
	for (size_t first = 0, end; first < runs->count; first = end) {
		end = end_of_job(runs, first);
		array_push(&jobs, {runs->items + first, end - first});
	}
	return jobs;
}

double run_start_s(const struct run_summary *run)
{
	struct tm moment = {0};

	return strptime(run->row.started_at ?: "", "%Y-%m-%dT%H:%M:%S", &moment)
		       ? (double)timegm(&moment)
		       : NAN;
}
