#include "store/views/view.h"

#include <string.h>

#include "base/log.h"
#include "base/text.h"
#include "store/jobs/assemble.h"
#include "store/jobs/attempt.h"
#include "store/jobs/job_filter.h"
#include "store/jobs/job_query.h"

unsigned view_details(const struct site_view *view)
{
	if (view->kind == VIEW_CONGESTION)
		return JOB_FILE_SYSTEMS | JOB_PATHS;
	return view->kind == VIEW_LOAD ? JOB_FILE_SYSTEMS : 0;
}

static void add_row(struct site_view *view, const char *group, const struct job_row *job)
{
	if (view->kind == VIEW_LOAD)
		load_add(&view->load, group, job, view->jobs);
	else if (view->kind == VIEW_CONGESTION)
		congestion_add(&view->congestion, job, view->jobs);
	else
		waste_add(&view->waste, group, job);
}

/* Times are grouped by their day. */
void view_add_job(const struct job_row *job, void *context)
{
	struct site_view *view = context;
	const char *group = column_text(view->grouping, job);
	double number = column_number(view->grouping, job);
	char text[UNITS_TEXT_BYTES];

	if (!isnan(number)) {
		snprintf(text, sizeof(text), "%.15g", number);
		group = text;
	} else if (group && column_is_time(view->grouping)) {
		snprintf(text, sizeof(text), "%.*s", (int)strcspn(group, "T"), group);
		group = text;
	}
	view->jobs++;
	add_row(view, group, job);
}

static void add_runs_as_one(struct site_view *view, const struct job_attempt *attempt,
			    const struct run_row *named_by)
{
	struct job_row job;

	job_describe(attempt, &job);
	/* `whorl list` names a task of an array by its own id. */
	text_set(&job.id, named_by->job_id);
	add_row(view, column_text(view->grouping, named_by), &job);
	schema_clear(job_row_schema(), &job);
}

/* A job's waste goes to the group of its longest run. Its load goes to that of each run. */
static void add_attempt(struct site_view *view, const struct job_attempt *attempt)
{
	const struct run_row *longest = NULL;

	view->jobs++;
	array_each (run, &attempt->runs) {
		if (view->kind != VIEW_WASTE)
			add_runs_as_one(view, &(struct job_attempt){.runs = {run, 1, 1}}, run->row);
		else if (!longest || run->row->wall_s > longest->wall_s)
			longest = run->row;
	}
	if (longest)
		add_runs_as_one(view, attempt, longest);
}

void view_add_runs(struct site_view *view, const run_list *runs)
{
	AUTO_TEXT_INDEX struct text_index keys = {0};
	AUTO_FREE run_list *jobs = alloc_zeroed(runs->count + 1, sizeof(*jobs));

	view->is_of_runs = true;
	array_each (run, runs) {
		AUTO_FREE char *key = job_key_of_run(*run);
		run_list *job = &jobs[text_index_add(&keys, key)];

		array_push(job, {*run});
	}
	for (run_list *job = jobs; job < jobs + keys.count; job++) {
		CLEANUP(job_attempts_free)
		job_attempt_list attempts = job_attempts_find(job->items, job->count, NULL, 0);

		array_each (attempt, &attempts)
			add_attempt(view, attempt);
		array_free(job);
	}
}

struct unprofiled_count {
	struct site_view *view;
	const struct schema_key
		*grouping; /* of the jobs' columns; NULL if they have none like it */
};

static void add_left_out(const struct job_row *job, void *context)
{
	const struct unprofiled_count *count = context;
	struct job_row unknown;

	schema_init(job_row_schema(), &unknown);
	waste_add(&count->view->waste, count->grouping ? column_text(count->grouping, job) : NULL,
		  &unknown);
}

void view_add_unprofiled(struct site_view *view, const char *folder,
			 const struct libraries *libraries)
{
	if (view->kind != VIEW_WASTE || !sacct_is_present() ||
	    !job_records_belong_in(folder, true, true))
		return;

	AUTO_TEXT_LIST text_list conditions = text_list_of(NAME_LIST("profiles=0"));
	struct error error;
	struct unprofiled_count count = {view,
					 column_find(&job_columns, view->grouping->name, &error)};

	if (!job_query_each(&(struct job_query){folder, conditions, .libraries = libraries},
			    add_left_out, &count, &error))
		log_warning("cannot count the jobs that left no profile: %s", error.cause);
}

void view_finish(struct site_view *view)
{
	waste_sort(&view->waste, view->kind == VIEW_WASTE);
	load_sort(&view->load);
	congestion_find(&view->congestion);
}

void view_free(struct site_view *view)
{
	waste_free(&view->waste);
	load_free(&view->load);
	congestion_free(&view->congestion);
}
