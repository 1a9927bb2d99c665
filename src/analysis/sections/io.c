#include "analysis/sections/io.h"

#include "analysis/facts/queries.h"
#include "analysis/files/listing.h"
#include "analysis/sections/file_systems.h"
#include "analysis/sections/pipeline.h"
#include "base/text.h"
#include "model/file_systems.h"

#define MOST_FILES 10
#define MOST_MOUNTS 32

/* Appends a row for each entry. Each key of the row is filled from the column of the same name. */
static void list_entries(const struct file_listing *listing, const struct schema *schema,
			 schema_list *rows)
{
	struct file_sums sums;

	schema_start_list(rows);
	array_each (entry, &listing->entries) {
		char *row = schema_append_row(schema, rows);

		file_group_sum(listing->table, entry->group, &sums);
		schema_each_key (key, schema) {
			const struct file_column *column = file_column_find(key->name);
			AUTO_FREE char *text =
				key->type == SCHEMA_TEXT ? file_column_text(column, &sums) : NULL;

			if (text)
				*(char **)(row + key->offset) = text_reversible(text);
			else if (key->type != SCHEMA_TEXT)
				*(double *)(row + key->offset) = file_column_number(column, &sums);
		}
	}
}

static void describe_metadata_counts(const struct file_table *table, struct fingerprint *out)
{
	const struct profile *profile = table->profile;
	const char *gap = table->metadata_gaps[0];

	if (gap) {
		fingerprint_explain(out, io.opens, gap);
		fingerprint_explain(out, io.failed_calls, gap);
		fingerprint_explain(out, io.metadata_calls, gap);
		return;
	}
	out->io.opens = counter_total(profile, COUNTER_OPERATION + OPERATION_OPEN);
	out->io.failed_calls = counter_total(profile, COUNTER_FAILED_CALLS);
	out->io.metadata_calls = 0;
	for (int operation = DIRECTIONS; operation < OPERATION_COUNT; operation++)
		if (operation != OPERATION_OPEN)
			out->io.metadata_calls +=
				counter_total(profile, COUNTER_OPERATION + operation);
}

/* These come from the threads' own counters, which are complete even if file records were lost. */
static void describe_counts(const struct file_table *table, struct fingerprint *out)
{
	const struct profile *profile = table->profile;
	const char *without_faults = profile_absence(profile, "faults");

	out->io.read_bytes = counter_total(profile, COUNTER_READ_BYTES);
	out->io.write_bytes = counter_total(profile, COUNTER_WRITE_BYTES);
	out->io.read_calls = counter_total(profile, COUNTER_READ_CALLS);
	out->io.write_calls = counter_total(profile, COUNTER_WRITE_CALLS);
	out->io.syncs = counter_total(profile, COUNTER_OPERATION + OPERATION_SYNC);
	describe_metadata_counts(table, out);
	if (!without_faults) {
		out->io.mapped_faults = counter_total(profile, COUNTER_FILE_FAULTS);
		out->io.unplaced_faults = counter_total(profile, COUNTER_UNPLACED_FAULTS);
	}
	fingerprint_explain(out, io.mapped_faults, without_faults);
	fingerprint_explain(out, io.unplaced_faults, without_faults);
}

static void list_request_sizes(const struct file_sums *sums, int direction,
			       struct fingerprint_request_size_list *rows)
{
	const struct transfers *moved = &sums->done.moved[direction];

	if (sums->gap)
		return;
	schema_start_list(rows);
	for (int size = 0; size < SIZE_CLASS_COUNT; size++)
		if (moved->sizes[size])
			array_push(rows, {.from_bytes = size ? SIZE_CLASS_LIMIT(size - 1) + 1 : 0,
					  .calls = moved->sizes[size]});
}

/* These are sums over the file records, so they need all of them. */
static void describe_patterns(const struct file_listing *listing, const char *without_samples,
			      struct fingerprint *out)
{
	struct file_sums sums;

	if (file_table_lost_calls(listing->table)) {
		fingerprint_explain(out, io, "the records of some calls were lost");
		return;
	}
	if (!listing->members.count) {
		fingerprint_explain(out, io, "the job used no files");
		return;
	}
	file_group_sum(listing->table,
		       (struct file_group){listing->members.items, listing->members.count}, &sums);
	out->io.time_s = file_column_number(file_column_find("time_s"), &sums);
	out->io.sequential_share = file_column_number(file_column_find("sequential_share"), &sums);
	out->io.cache_hit_share = file_column_number(file_column_find("cache_hit_share"), &sums);
	list_request_sizes(&sums, OPERATION_READ, &out->io.read_sizes);
	list_request_sizes(&sums, OPERATION_WRITE, &out->io.write_sizes);
	fingerprint_explain(out, io.time_s, without_samples);
	fingerprint_explain(out, io.sequential_share, "nothing was read or written");
	fingerprint_explain(out, io.cache_hit_share,
			    sums.done.moved[OPERATION_READ].with[PATTERN_ANY].bytes
				    ? "the reads were asynchronous, or from a file system whose "
				      "cache misses the kernel does not count"
				    : "nothing was read");
}

/* The files that several nodes opened, where the path meant the same file on each. */
static double count_shared(const struct file_table *table)
{
	const struct profile *profile = table->profile;
	double count = 0;

	array_each (row, &table->rows) {
		const struct profile_name *name = file_name(table, row->name);
		const struct profile_mount *mount = table->mounts[row->name];
		const struct profile_part *first = profile_part_of_name(profile, row->name);
		bool is_shared = false;

		file_each_use (use, table, row) {
			const struct profile_part *part =
				profile_part_of_name(profile, (*use)->name);

			is_shared |= !(*use)->error && part->node != first->node && mount &&
				     (part->kernel == first->kernel ||
				      file_system_is_shared(mount->type));
		}
		count += is_shared && name->was_opened && !name->is_directory;
	}
	return count;
}

static void count_files(const struct file_table *table, struct fingerprint *out)
{
	AUTO_FREE bool *is_counted = alloc_zeroed(table->rows.count + 1, sizeof(*is_counted));
	struct file_folding folding = file_table_folding(table);
	double files = 0, paths = 0;

	array_each (row, &table->rows) {
		const struct profile_name *name = file_name(table, row->name);

		if (file_is_folded(table, row->name))
			continue;
		paths++;
		if (name->was_opened && !name->is_directory && !is_counted[row->content]) {
			is_counted[row->content] = true;
			files++;
		}
	}
	if (!table->metadata_gaps[0]) {
		out->files.count = files;
		out->files.path_count = paths;
	}
	fingerprint_explain(out, files.count, table->metadata_gaps[0]);
	fingerprint_explain(out, files.path_count, table->metadata_gaps[0]);
	out->files.folded.lookups = profile_number(table->profile, "folded_names");
	out->files.folded.directories = folding.directories;
	out->files.folded.calls = folding.calls;
	if (table->profile->parts.count)
		out->files.shared_count = count_shared(table);
	fingerprint_explain(out, files.shared_count, "the profile covers only one node");
}

void describe_io(const struct file_table *table, struct uncounted_bytes uncounted,
		 const char *without_samples, struct fingerprint *out)
{
	static const struct file_query by_file = {.grouping = BY_FILE, .limit = MOST_FILES};
	static const struct file_query by_mount = {.grouping = BY_MOUNT, .limit = MOST_MOUNTS};
	const char *absence = file_table_absence(table->profile);
	struct file_listing listing;

	fingerprint_explain(out, io, uncounted.files);
	fingerprint_explain(out, files, absence);
	if (absence)
		return;
	count_files(table, out);
	if (!uncounted.files)
		out->files.file_systems = file_system_loads(table);
	fingerprint_explain(out, files.file_systems, uncounted.files);
	file_listing_init(&listing, table, &by_file);
	list_entries(&listing, fingerprint_file_schema(), (schema_list *)&out->files.top);
	if (!uncounted.files) {
		describe_counts(table, out);
		describe_patterns(&listing, without_samples, out);
	}
	file_listing_free(&listing);
	file_listing_init(&listing, table, &by_mount);
	list_entries(&listing, fingerprint_mount_schema(), (schema_list *)&out->files.mounts);
	file_listing_free(&listing);
	describe_pipeline(table, &out->files);
}
