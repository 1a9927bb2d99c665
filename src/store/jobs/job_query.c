#include "store/jobs/job_query.h"

#include <string.h>

#include "store/folder.h"
#include "store/jobs/job_filter.h"
#include "store/run_list.h"

struct found_jobs {
	job_filter_list filters;
	struct job_row_list rows;
};

static void found_free(struct found_jobs *found)
{
	job_filters_free(&found->filters);
	array_each (row, &found->rows)
		schema_clear(job_row_schema(), row);
	array_free(&found->rows);
}

static void keep_if_matching(const struct job_row *job, void *context)
{
	struct found_jobs *found = context;

	if (job_filters_pass(&found->filters, job))
		schema_copy(job_row_schema(), array_push(&found->rows, {0}), job);
}

static int compare_starts(const void *first, const void *second)
{
	const struct job_row *a = first, *b = second;

	return strcmp(b->started_at ?: "", a->started_at ?: "");
}

bool job_query_each(const struct job_query *query, job_visitor *visit, void *context,
		    struct error *error)
{
	CLEANUP(found_free) struct found_jobs found = {0};
	CLEANUP(run_list_free) run_list runs = {0};
	AUTO_TEXT_LIST text_list paths = {0};

	if (!job_filters_parse(&found.filters, &query->conditions, error) ||
	    !folder_find_runs(query->folder, &paths, error))
		return false;
	run_list_read(&runs, &paths, true, query->libraries);
	array_each (run, &runs) {
		const struct run_row *row = &(*run)->row;
		struct job_row job;

		schema_init(job_row_schema(), &job);
		job.id = row->job_id;
		job.name = row->job_name;
		job.user = row->user;
		job.state = row->state;
		job.started_at = row->started_at;
		job.wall_s = row->wall_s;
		job.program = row->program;
		job.bound = row->bound;
		keep_if_matching(&job, &found);
	}
	array_sort(&found.rows, compare_starts);
	array_each (row, &found.rows)
		visit(row, context);
	return true;
}
