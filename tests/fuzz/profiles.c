/*
 * Profiles that someone has altered. Random bytes would get no further than SQLite, so the input is
 * a list of edits to a sample, one to a line: a table, a column, a row and a value, parted by
 * spaces. If it starts with `#`, the sample is one with call stacks.
 */
#include <sqlite3.h>

#include "analysis/code/function_table.h"
#include "base/file.h"
#include "common.h"
#include "formats/exporter.h"
#include "report/files.h"
#include "report/html/html.h"
#include "store/job_profiles.h"

#define MOST_EDITS 8
#define TRACED_SAMPLE FIXTURES "/formats/version-3.small.whorl"
#define STACKS_SAMPLE FIXTURES "/formats/version-4.small.whorl"

static void bind_value(sqlite3_stmt *statement, const char *value)
{
	char *end;
	long long whole = strtoll(value, &end, 0);

	if (!*value)
		return;
	if (!*end)
		sqlite3_bind_int64(statement, 1, whole);
	else if (*value == '=')
		sqlite3_bind_double(statement, 1, strtod(value + 1, NULL));
	else
		sqlite3_bind_text(statement, 1, value, -1, NULL);
}

/* A row is chosen by its first column, and * is all. The column - deletes it. */
static bool edit(sqlite3 *database, char *line)
{
	const char *table = strsep(&line, " "), *column = strsep(&line, " "),
		   *row = strsep(&line, " ");
	sqlite3_stmt *statement = NULL;
	char *sql = sqlite3_mprintf("SELECT * FROM \"%w\"", table);

	if (line && !sqlite3_prepare_v2(database, sql, -1, &statement, NULL)) {
		sqlite3_free(sql);
		sql = sqlite3_mprintf(
			strcmp(column, "-")
				? "UPDATE OR IGNORE \"%w\" SET \"%w\" = ?1 WHERE \"%w\" GLOB %Q"
				: "DELETE FROM \"%w\" WHERE '%q' NOT NULL AND \"%w\" GLOB %Q",
			table, column, sqlite3_column_name(statement, 0), row);
		sqlite3_finalize(statement);
		if (!sqlite3_prepare_v2(database, sql, -1, &statement, NULL))
			bind_value(statement, line);
	}

	bool has_changed =
		statement && sqlite3_step(statement) == SQLITE_DONE && sqlite3_changes(database);

	sqlite3_finalize(statement);
	sqlite3_free(sql);
	return has_changed;
}

static char *altered(const char *original, char *edits)
{
	size_t size;
	AUTO_FREE char *sample = alloc_checked(file_read(original, 1 << 20, &size));
	AUTO_FREE char *path = saved("altered.whorl", sample, size);
	bool has_changed = false;
	sqlite3 *database;

	sqlite3_open(path, &database);
	sqlite3_exec(database, "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN", NULL,
		     NULL, NULL);
	for (int i = 0; edits && i < MOST_EDITS; i++)
		has_changed |= edit(database, strsep(&edits, "\n"));
	sqlite3_exec(database, "COMMIT", NULL, NULL, NULL);
	sqlite3_close(database);
	return has_changed ? TAKE(path) : NULL;
}

static void show_stacks(struct span_tree *tree)
{
	struct function_query query = ALL_FUNCTIONS;
	struct error error = {0};

	query.is_by_line = true;
	query.callers_of = "compute";

	struct function_table table = function_table_build(&tree->details.code, &query);

	function_table_free(&table);
	CHECK(folded_exporter.write(tree, false, sink(), &error), error);
	CHECK(pprof_exporter.write(tree, false, sink(), &error), error);
}

static void show(struct span_tree *tree)
{
	CLEANUP(file_listing_free) struct file_listing listing;
	struct file_query query = {BY_FILE, ANY_DEPTH, .limit = 5};
	struct error error = {0};

	html_report(
		&(struct html_run){tree->fingerprint, tree->profile, &tree->details, NULL, NULL},
		sink());
	file_listing_init(&listing, &tree->files, &query);
	files_print(&listing, FORMAT_TEXT, sink());
	for (const char *const *name = NAME_LIST("otlp", "perfetto", "prometheus"); *name; name++)
		CHECK(exporter_find(*name)->write(tree, **name == 'o' && tree->is_traced, sink(),
						  &error),
		      error);
	if (!tree->details.code.absence)
		show_stacks(tree);
	consume(tree->fingerprint);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	char *sample = size && *bytes == '#' ? STACKS_SAMPLE : TRACED_SAMPLE;
	AUTO_FREE char *edits = alloc_copy((const char *)bytes, size),
		       *path = altered(sample, edits);
	struct error error = {0};

	if (!path)
		return 0;

	CLEANUP(span_tree_close)
	struct span_tree *tree = span_tree_open(path, &(struct libraries){0}, &error);
	CLEANUP(merged_profile_free) struct merged_profile whole = {0};

	CHECK(tree, error);
	if (!tree)
		return 0;
	show(tree);
	CHECK(job_profiles_resolve((char *[]){path, sample}, 2, NULL, &whole, &error), error);
	return 0;
}
