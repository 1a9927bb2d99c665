#include "report/site/collect.h"

#include <string.h>

#include "model/schema/writer.h"
#include "report/site/listing.h"
#include "report/site/site_totals.h"
#include "store/jobs/regressions.h"

#define MOST_REGRESSIONS 200

struct collection {
	struct row_spool *spool;
	FILE *record; /* used again for each */
	char *record_bytes;
	size_t record_size, jobs;
	struct site_totals totals;
	struct regression_scan scan;
};

static void end_record(struct collection *collection, struct spool_user *user)
{
	if (fflush(collection->record))
		alloc_fail();
	row_spool_add(collection->spool, user, collection->record_bytes, collection->record_size);
	rewind(collection->record);
}

static void add_job(const struct job_row *job, void *context)
{
	struct collection *collection = context;
	struct spool_user *user = row_spool_user(collection->spool, job->user ?: "");

	collection->jobs++;
	site_totals_add(&collection->totals, job);
	regression_scan_add(job, &collection->scan);
	if (user->jobs++ >= LISTING_MOST_JOBS)
		return;
	listing_write_job(job, user->jobs - 1, collection->record);
	end_record(collection, user);
}

/* NULL stands for all users. */
static json_t *regressions_of(const struct regression_report *report, const char *user)
{
	json_t *rows = json_array();

	array_each (regression, &report->regressions) {
		if (json_array_size(rows) == MOST_REGRESSIONS)
			break;
		if (user && strcmp(regression->user ?: "", user) != 0)
			continue;

		json_t *row = schema_to_json(regression_schema(), regression);

		if (!user)
			json_object_set_new(row, "folder", listing_folder(regression->user));
		json_array_append_new(rows, row);
	}
	return rows;
}

/* What a page says of where its jobs came from. */
static json_t *new_data(const struct job_query *query)
{
	AUTO_FREE char *store = realpath(query->folder, NULL);

	return json_pack("{s:o}", "store", json_text(store ?: query->folder));
}

static void add_extras(struct collection *collection, const struct job_query *query,
		       const struct regression_report *report, struct spool_user *user)
{
	AUTO_JSON json_t *extras = new_data(query);

	json_object_set_new(extras, "user", json_text(*user->name ? user->name : NULL));
	json_object_set_new(extras, "jobs", json_count(user->jobs));
	json_object_set_new(extras, "regressions", regressions_of(report, user->name));
	listing_write_extras(extras, collection->record);
	end_record(collection, user);
}

/* The conditions may name other users or their jobs, so only the overview shows them. */
static void add_overview(struct collection *collection, const struct job_query *query,
			 const struct regression_report *report, struct row_spool *overview)
{
	AUTO_JSON json_t *data = new_data(query);
	json_t *conditions = json_array();

	array_each (condition, &query->conditions)
		json_array_append_new(conditions, json_text(*condition));
	json_object_set_new(data, "conditions", conditions);
	json_object_set_new(data, "totals", site_totals_end(&collection->totals));
	json_object_set_new(data, "regressions", regressions_of(report, NULL));
	json_object_set_new(data, "tested", json_count(report->tested));

	AUTO_FREE char *text = alloc_checked(json_dumps(data, JSON_COMPACT));

	row_spool_add(overview, row_spool_user(overview, ""), text, strlen(text) + 1);
}

static void collection_free(struct collection *collection)
{
	close_stream(&collection->record);
	free(collection->record_bytes);
	site_totals_free(&collection->totals);
	regression_scan_free(&collection->scan);
}

bool site_collect(const struct job_query *query, const char *caller, struct row_spool *spool,
		  struct row_spool *overview, size_t *jobs, struct error *error)
{
	CLEANUP(collection_free) struct collection collection = {.spool = spool};
	struct job_query detailed = *query;

	detailed.details = JOB_FINDINGS | JOB_FILE_SYSTEMS | JOB_PATHS;
	collection.record =
		alloc_checked(open_memstream(&collection.record_bytes, &collection.record_size));
	if (!job_query_each(&detailed, add_job, &collection, error))
		return false;

	CLEANUP(regression_report_free)
	struct regression_report report = regression_scan_end(&collection.scan);

	*jobs = collection.jobs;
	if (!collection.jobs)
		row_spool_user(spool, caller);
	array_each (user, &spool->users)
		add_extras(&collection, query, &report, user);
	add_overview(&collection, query, &report, overview);
	return row_spool_flush(spool, error) && row_spool_flush(overview, error);
}
