#include "store/jobs/job_filter.h"

#include <fnmatch.h>
#include <string.h>

static const struct column_alias aliases[] = {
	{"job", "id"},
	{"job_id", "id"},
	{"job_name", "name"},
	{"started", "started_at"},
	{"time", "wall_s"},
	{"memory", "peak_bytes"},
	{"verdict", "bound"},
	{"waste", "idle_core_hours"},
	{0},
};

const struct column_set job_columns = {job_row_schema, aliases, "jobs", "job"};

static const char *const states[] = {"running",	  "completed", "failed",
				     "cancelled", "timed-out", "out-of-memory"};

static bool check_state(const char *pattern, struct error *error)
{
	for (size_t i = 0; i < COUNT_OF(states); i++)
		if (!fnmatch(pattern, states[i], FNM_CASEFOLD))
			return true;
	error_set(error, "no job can be in the state '%s'", pattern);
	return error_remedy(
		error, "Write running, completed, failed, cancelled, timed-out or out-of-memory. "
		       "For Slurm's own words, write scheduler_state=requeued and so on.");
}

bool job_filters_parse(job_filter_list *filters, const text_list *conditions, struct error *error)
{
	array_each (text, conditions) {
		struct column_filter *filter = array_push(filters, {0});

		if (!column_parse_filter(&job_columns, filter, *text, error) ||
		    (JOB_COLUMN_IS(filter->column, state) &&
		     !check_state(filter->condition.value, error)))
			return false;
	}
	return true;
}

/* An array's id stands for all its tasks, and a heterogeneous job's for all its components. */
static bool is_part_of(const char *id, const char *whole)
{
	size_t length = strlen(whole);

	return !strncmp(id, whole, length) && (!id[length] || strchr("_+[", id[length]));
}

static bool passes(const struct column_filter *filter, const struct job_row *job)
{
	if (JOB_COLUMN_IS(filter->column, id) && job->id &&
	    is_part_of(job->id, filter->condition.value))
		return condition_holds(&filter->condition, 0);
	return column_passes(filter, job);
}

bool job_filters_pass(const job_filter_list *filters, const struct job_row *job)
{
	array_each (filter, filters)
		if (!passes(filter, job))
			return false;
	return true;
}

bool job_filters_allow_period(const job_filter_list *filters, const char *first, const char *last)
{
	array_each (filter, filters) {
		if (!JOB_COLUMN_IS(filter->column, started_at))
			continue;

		int low = strncmp(first, filter->date, strlen(filter->date)),
		    high = strncmp(last, filter->date, strlen(filter->date));
		unsigned possible = (low < 0 ? RELATION_BELOW : 0) |
				    (low <= 0 && high >= 0 ? RELATION_EQUAL : 0) |
				    (high > 0 ? RELATION_ABOVE : 0);

		if (!(possible & filter->condition.relations))
			return false;
	}
	return true;
}

void job_filters_free(job_filter_list *filters)
{
	array_free(filters);
}
