#include "report/html/file_rows.h"

#include "analysis/files/listing.h"
#include "base/text.h"
#include "report/html/deflated.h"

/* These limits keep a page small enough to mail and quick to draw. */
#define MOST_ROWS 200000
#define MOST_PACKED_LETTERS 3200000
#define MOST_TEXT_BYTES 30000000

static const char *const keys[] = {"path",	     "fs_type",	     "time_s",	    "read_bytes",
				   "write_bytes",    "read_calls",   "write_calls", "opens",
				   "metadata_calls", "failed_calls", "program",	    "function",
				   "source"};

static json_t *cell_of(const struct file_column *column, const struct file_sums *sums,
		       struct redactor *redactor)
{
	if (column->type != COLUMN_TEXT)
		return (column->type == COLUMN_SECONDS ? json_figure : json_count)(
			file_column_number(column, sums));

	AUTO_FREE char *text = file_column_text(column, sums);

	/* The tree's functions and files are redacted already. */
	if (redactor && text && column == file_column_find("program")) {
		AUTO_FREE char *alias = redact_program(redactor, text);

		return json_text(alias);
	}
	if (!redactor || !text || column != file_columns)
		return json_name(text);

	/* The fingerprint's paths are escaped like this, and must get the same aliases. */
	AUTO_FREE char *escaped = text_reversible(text);
	AUTO_FREE char *alias = redact_alias(redactor, ALIAS_FILE, escaped);

	return json_text(alias);
}

/* Sets `ends` to the offset after each row and its comma, so that the list can be cut short. */
static char *write_rows(const struct file_listing *listing, struct redactor *redactor, size_t *ends,
			size_t *count)
{
	const struct file_column *shown[COUNT_OF(keys)];
	struct file_sums sums;
	char *text;
	size_t size;
	FILE *stream = alloc_checked(open_memstream(&text, &size));

	for (size_t i = 0; i < COUNT_OF(keys); i++)
		shown[i] = file_column_find(keys[i]);
	fputc('[', stream);
	for (*count = 0; *count < listing->entries.count && ftell(stream) < MOST_TEXT_BYTES;
	     ++*count) {
		AUTO_JSON json_t *row = json_array();

		file_group_sum(listing->table, listing->entries.items[*count].group, &sums);
		for (size_t i = 0; i < COUNT_OF(keys); i++)
			json_array_append_new(row, cell_of(shown[i], &sums, redactor));
		json_print_line(row, stream);
		fputc(',', stream);
		ends[*count] = ftell(stream);
	}
	fclose(stream);
	return text;
}

static json_t *pack(char *text, const size_t *ends, size_t count)
{
	for (;;) {
		text[ends[count - 1] - 1] = ']';

		json_t *packed = deflated_text(text, ends[count - 1]);
		double fitting = count * (double)MOST_PACKED_LETTERS / json_string_length(packed);

		if (fitting >= count || fitting < 2)
			return packed;
		json_decref(packed);
		count = 0.95 * fitting;
	}
}

json_t *file_rows_describe(const struct profile *profile, const struct code_paths *tree,
			   struct redactor *redactor)
{
	static const struct file_query query = {.grouping = BY_FILE, .limit = MOST_ROWS};

	if (file_table_absence(profile))
		return NULL;

	CLEANUP(file_table_free) struct file_table table;
	CLEANUP(file_listing_free) struct file_listing listing;
	size_t count;

	file_table_init(&table, profile);
	if (tree)
		file_table_add_callers(&table, tree);
	file_listing_init(&listing, &table, &query);

	AUTO_FREE size_t *ends = alloc_zeroed(listing.entries.count + 1, sizeof(*ends));
	AUTO_FREE char *text = write_rows(&listing, redactor, ends, &count);

	if (!count)
		return NULL;

	json_t *names = json_array();

	for (size_t i = 0; i < COUNT_OF(keys); i++)
		json_array_append_new(names, json_string(keys[i]));
	return json_pack("{s:o, s:o, s:o}", "keys", names, "count", json_count(listing.entry_count),
			 "packed", pack(text, ends, count));
}
