#include "store/jobs/index/segment.h"

#include <string.h>

/* The table of jobs has these columns before the row's. */
enum {
	NUMBER_COLUMN,
	FIRST_KEY_COLUMN,
};

struct numbered_row {
	int64_t number;
	size_t position;
	struct job_row job;
};

struct segment_rows {
	ARRAY(struct numbered_row) rows;
	int64_t number; /* of the sources that are being assembled */
};

static void rows_free(struct segment_rows *all)
{
	array_each (row, &all->rows)
		schema_clear(job_row_schema(), &row->job);
	array_free(&all->rows);
}

static void keep_row(const struct job_row *job, void *context)
{
	struct segment_rows *all = context;
	size_t position = all->rows.count;

	schema_copy(job_row_schema(),
		    &array_push(&all->rows, {all->number, .position = position})->job, job);
}

static int compare_rows(const void *first, const void *second)
{
	const struct numbered_row *a = first, *b = second;

	return strcmp(b->job.started_at ?: "", a->job.started_at ?: "")
		       ?: ORDER(b->position, a->position);
}

/* The rows come the latest first. */
static void describe(struct index_segment *segment, const struct job_row *job, bool is_first)
{
	const char *start = job->started_at ?: "";

	if (is_first)
		snprintf(segment->last_start, UNITS_TEXT_BYTES, "%s", start);
	snprintf(segment->first_start, UNITS_TEXT_BYTES, "%s", start);
	if (job->profiles > 0 && job->id && *start)
		snprintf(segment->first_batch_start, UNITS_TEXT_BYTES, "%s", start);
	segment->has_profiles |= job->profiles > 0;
	segment->has_joined_job |= job->profiles > 0 && job->cluster;
}

static void assemble(struct segment_rows *all, struct index_segment *segment,
		     const struct index_source *sources, size_t count)
{
	for (size_t first = 0, same; first < count; first += same) {
		same = sources_with_key(sources + first, count - first);
		all->number = sources[first].number;
		sources_assemble(sources + first, same, keep_row, all);
	}
	array_sort(&all->rows, compare_rows);
	array_each (row, &all->rows)
		describe(segment, &row->job, row == all->rows.items);
	for (size_t i = 0; i < count; i++)
		segment->unreadable_files += sources[i].kind == SOURCE_UNREADABLE;
}

/* The table has a column for each key that is a single value, or for each that is not. */
static sqlite3_stmt *create_table(struct sealed_file *file, const char *name, bool are_single)
{
	sqlite3_str *create = sqlite3_str_new(NULL), *insert = sqlite3_str_new(NULL);

	sqlite3_str_appendf(create, "CREATE TABLE %s (number INTEGER", name);
	sqlite3_str_appendf(insert, "INSERT INTO %s VALUES (?", name);
	schema_each_key (key, job_row_schema()) {
		if (column_is_single(key) != are_single)
			continue;
		sqlite3_str_appendf(create, ", \"%s\" %s", key->name,
				    !are_single		  ? "BLOB"
				    : column_is_text(key) ? "TEXT"
							  : "REAL");
		sqlite3_str_appendall(insert, ", ?");
	}
	sqlite3_str_appendall(create, ")");
	sqlite3_str_appendall(insert, ")");
	sealed_execute(file, alloc_checked(sqlite3_str_value(create)));
	sealed_prepare(file, alloc_checked(sqlite3_str_value(insert)));
	sqlite3_free(sqlite3_str_finish(create));
	sqlite3_free(sqlite3_str_finish(insert));
	return file->statement;
}

static void write_jobs(struct sealed_file *file, const struct segment_rows *all)
{
	sqlite3_stmt *insert = create_table(file, "jobs", true);

	array_each (row, &all->rows) {
		int column = 1;

		sqlite3_bind_int64(insert, column++, row->number);
		/* SQLite stores NAN as NULL. */
		schema_each_key (key, job_row_schema()) {
			if (column_is_single(key) && column_is_text(key))
				sqlite3_bind_text(insert, column++, column_text(key, &row->job), -1,
						  NULL);
			else if (column_is_single(key))
				sqlite3_bind_double(insert, column++,
						    column_number(key, &row->job));
		}
		sealed_step(file);
	}
}

static void write_details(struct sealed_file *file, const struct segment_rows *all)
{
	sqlite3_stmt *insert = create_table(file, "details", false);
	packed_bytes bytes = {0};

	array_each (row, &all->rows) {
		int column = 1;

		sqlite3_bind_int64(insert, column++, row->number);
		schema_each_key (key, job_row_schema()) {
			if (column_is_single(key))
				continue;
			bytes.count = 0;
			packed_write_member(&bytes, key, (const char *)&row->job + key->offset);
			/* NOLINTNEXTLINE(performance-no-int-to-ptr): SQLite's own constant */
			sqlite3_bind_blob64(insert, column++, bytes.items, bytes.count,
					    SQLITE_TRANSIENT);
		}
		sealed_step(file);
	}
	array_free(&bytes);
}

static void write_sources(struct sealed_file *file, const struct index_source *sources,
			  size_t count)
{
	sealed_execute(file, "CREATE TABLE sources (number, key TEXT, kind, origin TEXT, name TEXT,"
			     " stamp, bytes)");

	sqlite3_stmt *insert = sealed_prepare(file, "INSERT INTO sources VALUES (?,?,?,?,?,?,?)");

	for (const struct index_source *source = sources; source < sources + count; source++) {
		sqlite3_bind_int64(insert, 1, source->number);
		sqlite3_bind_text(insert, 2, source->key, -1, NULL);
		sqlite3_bind_int(insert, 3, source->kind);
		sqlite3_bind_text(insert, 4, source->origin, -1, NULL);
		sqlite3_bind_text(insert, 5, source->name, -1, NULL);
		sqlite3_bind_int64(insert, 6, (int64_t)source->stamp);
		sqlite3_bind_blob64(insert, 7, source->bytes.items, source->bytes.count, NULL);
		sealed_step(file);
	}
}

static bool write_rows(struct index_segment *segment, struct segment_cursor *cursor, int folder,
		       const struct index_source *sources, size_t count)
{
	CLEANUP(rows_free) struct segment_rows all = {0};
	const char *jobs = SEGMENT_NAME(segment->id, SEGMENT_JOBS),
		   *details = SEGMENT_NAME(segment->id, SEGMENT_DETAILS);

	if (!sealed_create(&cursor->jobs, folder, jobs) ||
	    !sealed_create(&cursor->details, folder, details))
		return false;
	assemble(&all, segment, sources, count);
	write_jobs(&cursor->jobs, &all);
	write_details(&cursor->details, &all);
	return sealed_finish(&cursor->jobs, jobs) && sealed_finish(&cursor->details, details);
}

bool segment_write(struct index_segment *segment, int folder, const struct index_source *sources,
		   size_t count)
{
	*segment =
		(struct index_segment){segment->low, count ? catalog_new_id() : 0, .is_new = true};

	CLEANUP(segment_close) struct segment_cursor rows = {0};
	CLEANUP(sealed_close) struct sealed_file file = {0};
	const char *name = SEGMENT_NAME(segment->id, SEGMENT_SOURCES);

	if (!count)
		return true;
	if (!write_rows(segment, &rows, folder, sources, count) ||
	    !sealed_create(&file, folder, name))
		return false;
	write_sources(&file, sources, count);
	return sealed_finish(&file, name);
}

bool segment_hold(struct index_segment *segment, struct segment_cursor *cursor,
		  const source_list *sources)
{
	*segment = (struct index_segment){0};
	return write_rows(segment, cursor, -1, sources->items, sources->count);
}

void segment_describe(struct index_segment *segment, const source_list *sources)
{
	CLEANUP(rows_free) struct segment_rows all = {0};

	assemble(&all, segment, sources->items, sources->count);
}

bool segment_is_sound(const struct index_segment *segment, int folder)
{
	for (int part = 0; segment->id && part < SEGMENT_PART_COUNT; part++) {
		CLEANUP(sealed_close) struct sealed_file file = {0};

		if (!sealed_open(&file, folder, SEGMENT_NAME(segment->id, part)))
			return false;
	}
	return true;
}

static struct packed_input blob_of(sqlite3_stmt *row, int column)
{
	const unsigned char *bytes = sqlite3_column_blob(row, column) ?: (const void *)"";

	return (struct packed_input){bytes, bytes + sqlite3_column_bytes(row, column)};
}

bool segment_read_sources(const struct index_segment *segment, int folder, source_chooser *choose,
			  void *context, source_list *sources)
{
	CLEANUP(sealed_close) struct sealed_file file = {0};

	if (!segment->id)
		return true;
	if (!sealed_open(&file, folder, SEGMENT_NAME(segment->id, SEGMENT_SOURCES)))
		return false;

	sqlite3_stmt *row = sealed_prepare(&file, "SELECT * FROM sources");

	while (sealed_step(&file)) {
		struct index_source source = {
			sqlite3_column_int64(row, 0),  (char *)sealed_text(&file, 1),
			sqlite3_column_int(row, 2),    (char *)sealed_text(&file, 3),
			(char *)sealed_text(&file, 4), .stamp = sqlite3_column_int64(row, 5)};

		if (!choose(&source, context))
			continue;

		struct packed_input bytes = blob_of(row, 6);
		size_t size = bytes.end - bytes.next;

		source.key = alloc_string(source.key);
		source.origin = alloc_string(source.origin);
		source.name = alloc_string(source.name);
		source.bytes = (packed_bytes){alloc_copy(bytes.next, size), size, size};
		array_push(sources, source);
	}
	return !file.has_failed;
}

bool segment_open(struct segment_cursor *cursor, const struct index_segment *segment, int folder,
		  bool with_details)
{
	return sealed_open(&cursor->jobs, folder, SEGMENT_NAME(segment->id, SEGMENT_JOBS)) &&
	       (!with_details ||
		sealed_open(&cursor->details, folder, SEGMENT_NAME(segment->id, SEGMENT_DETAILS)));
}

static int column_at(size_t offset)
{
	int column = FIRST_KEY_COLUMN;

	for (const struct schema_key *key = job_row_schema()->keys; key->offset != offset; key++)
		column += column_is_single(key);
	return column;
}

/* The row's id comes last, since it is the key to its details. */
bool segment_step(struct segment_cursor *cursor)
{
	if (!cursor->has_started) {
		sealed_prepare(&cursor->jobs, "SELECT *, rowid FROM jobs");
		if (cursor->details.is_open)
			sealed_prepare(&cursor->details, "SELECT * FROM details WHERE rowid = ?");
		cursor->has_started = true;
	}
	if (!sealed_step(&cursor->jobs))
		return false;
	cursor->number = sqlite3_column_int64(cursor->jobs.statement, NUMBER_COLUMN);
	cursor->started_at =
		sealed_text(&cursor->jobs, column_at(offsetof(struct job_row, started_at)));
	return true;
}

static void read_value(sqlite3_stmt *row, int column, const struct schema_key *key,
		       struct job_row *job)
{
	void *member = (char *)job + key->offset;
	sqlite3_value *value = sqlite3_column_value(row, column);

	if (column_is_text(key))
		*(const unsigned char **)member = sqlite3_value_text(value);
	else
		*(double *)member = sqlite3_value_type(value) == SQLITE_NULL
					    ? NAN
					    : sqlite3_value_double(value);
}

static unsigned detail_of(const struct schema_key *key)
{
	return JOB_COLUMN_IS(key, findings)	  ? JOB_FINDINGS
	       : JOB_COLUMN_IS(key, file_systems) ? JOB_FILE_SYSTEMS
	       : JOB_COLUMN_IS(key, paths)	  ? JOB_PATHS
						  : ~0U;
}

static void read_details(struct sealed_file *file, int64_t id, unsigned details,
			 struct job_row *job)
{
	int column = FIRST_KEY_COLUMN;

	sqlite3_reset(file->statement);
	sqlite3_bind_int64(file->statement, 1, id);
	if (!sealed_step(file))
		return;
	schema_each_key (key, job_row_schema()) {
		if (column_is_single(key))
			continue;
		if (details & detail_of(key)) {
			struct packed_input input = blob_of(file->statement, column);

			packed_read_member(&input, key, (char *)job + key->offset);
		}
		column++;
	}
}

bool segment_read_row(struct segment_cursor *cursor, const job_filter_list *filters,
		      unsigned details, struct job_row *job)
{
	sqlite3_stmt *row = cursor->jobs.statement;
	int column = FIRST_KEY_COLUMN;

	array_each (filter, filters)
		read_value(row, column_at(filter->column->offset), filter->column, job);
	if (!job_filters_pass(filters, job))
		return false;
	schema_each_key (key, job_row_schema())
		if (column_is_single(key))
			read_value(row, column++, key, job);
	if (details)
		read_details(&cursor->details, sqlite3_column_int64(row, column), details, job);
	return true;
}

void segment_clear_row(struct job_row *job)
{
	schema_each_key (key, job_row_schema())
		if (!column_is_single(key))
			schema_clear_member(key, (char *)job + key->offset);
}

void segment_close(struct segment_cursor *cursor)
{
	sealed_close(&cursor->jobs);
	sealed_close(&cursor->details);
}
