#include "store/jobs/job_set.h"

#include <string.h>

#include "base/text.h"
#include "base/text_index.h"
#include "store/job_profiles.h"
#include "store/jobs/job_filter.h"

struct job_set_search {
	struct job_set *set;
	bool has_id, has_state, has_attempt;
	struct text_index ids;
	text_list users; /* of the latest job with each id */
	bool is_ambiguous;
	struct error *error;
};

static bool differ(const char *a, const char *b)
{
	return a && b && strcmp(a, b) != 0;
}

/* An id stands for its latest job. Anyone can write a later profile with that id, though. */
static bool is_superseded(struct job_set_search *search, const struct job_row *job)
{
	size_t number = text_index_add(&search->ids, job->id);

	if (number == search->users.count) {
		array_push(&search->users, {alloc_string(job->user)});
		return false;
	}
	if (differ(search->users.items[number], job->user)) {
		search->is_ambiguous = true;
		error_set(search->error, "both %s and %s have a job %s",
			  search->users.items[number], job->user, job->id);
		error_remedy(search->error, "Name that user's folder, or choose the job with "
					    "--where id=ID --where user=NAME.");
	}
	return true;
}

static void add_job(const struct job_row *job, void *context)
{
	struct job_set_search *search = context;
	struct job_set *set = search->set;

	if (search->has_id && !search->has_attempt && job->id && is_superseded(search, job))
		return;
	if (text_is_in(job->state, NAME_LIST("running"))) {
		set->running++;
	} else if (!search->has_id && !search->has_state &&
		   !text_is_in(job->state, NAME_LIST("completed"))) {
		set->unsuccessful++;
	} else if (!job->paths.count) {
		set->unrecorded++;
	} else if (set->jobs.count == JOB_SET_LIMIT) {
		set->beyond_limit++;
	} else {
		schema_copy(job_row_schema(), array_push(&set->jobs, {0}), job);
	}
}

bool job_set_find(struct job_set *set, const struct job_query *query, struct error *error)
{
	CLEANUP(job_filters_free) job_filter_list filters = {0};
	struct job_set_search search = {.set = set, .error = error};
	struct job_query with_paths = *query;

	if (!job_filters_parse(&filters, &query->conditions, error))
		return false;
	array_each (filter, &filters) {
		search.has_id |= JOB_COLUMN_IS(filter->column, id) &&
				 filter->condition.relations == RELATION_EQUAL;
		search.has_state |= JOB_COLUMN_IS(filter->column, state);
		search.has_attempt |= JOB_COLUMN_IS(filter->column, attempt);
	}
	with_paths.details = JOB_PATHS;

	bool is_done = job_query_each(&with_paths, add_job, &search, error);

	text_index_free(&search.ids);
	text_list_free(&search.users);
	return is_done && !search.is_ambiguous;
}

void job_set_free(struct job_set *set)
{
	array_each (job, &set->jobs)
		schema_clear(job_row_schema(), job);
	array_free(&set->jobs);
}

struct job_run_visit {
	const struct job_row *job;
	fingerprint_visitor *visit;
	void *context;
};

/* An imported list has many jobs in one file. */
static void visit_if_own(const struct fingerprint *fingerprint, void *context)
{
	const struct job_run_visit *visit = context;

	if (fingerprint->mode || fingerprint->job.recorded ||
	    !(differ(fingerprint->job.id, visit->job->raw_id) ||
	      differ(fingerprint->started_at, visit->job->started_at)))
		visit->visit(fingerprint, visit->context);
}

bool job_each_run(const struct job_row *job, const struct libraries *libraries,
		  fingerprint_visitor *visit, void *context, struct error *error)
{
	return job_profiles_each_run(&job->paths, libraries, visit_if_own,
				     &(struct job_run_visit){job, visit, context}, error);
}
