#include "store/jobs/job_query.h"

#include <string.h>

#include "store/jobs/index/snapshot.h"

/* Merges the segments' rows. A segment is started only when its first row may be the next. */
struct segment_merge {
	struct job_snapshot *snapshot;
	size_t started;
	ARRAY(struct open_segment *) active; /* each is at a row that has not been visited */
	bool has_failed;
};

static bool advance(struct segment_merge *merge, struct open_segment *open)
{
	while (segment_step(&open->cursor))
		if (open->is_fresh || !job_snapshot_is_fresh(merge->snapshot, open->cursor.number))
			return true;
	merge->has_failed |= open->cursor.jobs.has_failed || open->cursor.details.has_failed;
	segment_close(&open->cursor);
	return false;
}

static struct open_segment **find_latest(const struct segment_merge *merge)
{
	struct open_segment **latest = NULL;

	array_each (open, &merge->active) {
		const struct segment_cursor *at = &(*open)->cursor;

		if (!latest || (strcmp(at->started_at, (*latest)->cursor.started_at)
					?: ORDER(at->number, (*latest)->cursor.number)) > 0)
			latest = open;
	}
	return latest;
}

static struct open_segment **find_next(struct segment_merge *merge)
{
	for (;;) {
		struct open_segment **latest = find_latest(merge);

		if (merge->started == merge->snapshot->segments.count)
			return latest;

		struct open_segment *waiting = &merge->snapshot->segments.items[merge->started];

		if (latest && strcmp(waiting->segment.last_start, (*latest)->cursor.started_at) < 0)
			return latest;
		merge->started++;
		if (advance(merge, waiting))
			array_push(&merge->active, {waiting});
	}
}

static void complete_paths(struct job_row *job, const char *folder)
{
	const char *slash = folder[strlen(folder) - 1] == '/' ? "" : "/";

	array_each (path, &job->paths) {
		AUTO_FREE char *within = *path;

		*path = alloc_printf("%s%s%s", folder, slash, within);
	}
}

bool job_query_each(const struct job_query *query, job_visitor *visit, void *context,
		    struct error *error)
{
	CLEANUP(job_filters_free) job_filter_list filters = {0};

	if (!job_filters_parse(&filters, &query->conditions, error))
		return false;

	CLEANUP(job_snapshot_free) struct job_snapshot snapshot;
	struct segment_merge merge = {.snapshot = &snapshot};
	struct job_row job;

	if (!job_snapshot_take(&snapshot, query->folder, query->libraries, &filters, query->details,
			       error))
		return false;
	schema_init(job_row_schema(), &job);
	for (struct open_segment **next; (next = find_next(&merge));) {
		if (segment_read_row(&(*next)->cursor, &filters, query->details, &job) &&
		    (job.profiles != 0 || snapshot.shows_unprofiled_jobs)) {
			complete_paths(&job, snapshot.path);
			visit(&job, context);
		}
		if (query->details)
			segment_clear_row(&job);
		if (!advance(&merge, *next))
			*next = merge.active.items[--merge.active.count];
	}
	array_free(&merge.active);
	if (!merge.has_failed)
		return true;
	error_set(error, "cannot read the index of '%s' to its end", query->folder);
	return error_remedy(error, "Run the command again, which repairs the index.");
}
