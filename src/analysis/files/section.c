/* The fingerprint's `io` and `files`. Their keys mean what the columns of the same names do. */
#include "analysis/files/listing.h"
#include "analysis/study.h"
#include "base/text.h"
#include "model/file_systems.h"

#define MOST_FILES 10
#define MOST_MOUNTS 32

static json_t *json_list(const struct column *column, const struct file_sums *sums)
{
	list_value items = {0};
	json_t *list = column_list(column, sums, &items) ? json_array() : NULL;

	for (size_t i = 0; list && i < items.count; i++) {
		const struct item_field *fields = items.items[i].fields;
		json_t *object = json_object();

		for (size_t j = 0; j < COUNT_OF(items.items->fields) && fields[j].key; j++)
			json_object_set_new(object, fields[j].key,
					    fields[j].text ? json_name(fields[j].text)
							   : json_count(fields[j].number));
		json_array_append_new(list, object);
	}
	array_free(&items);
	return list ?: json_null();
}

static json_t *value_of(const char *key, const struct file_sums *sums)
{
	const struct column *column = column_find(key);

	if (column->unit == UNIT_LIST)
		return json_list(column, sums);
	if (column->unit == UNIT_TEXT) {
		AUTO_FREE char *text = column_text(column, sums);

		return json_name(text);
	}
	return (column->unit == UNIT_SECONDS || column->unit == UNIT_SHARE
			? json_figure
			: json_count)(column_number(column, sums));
}

static void add_values(json_t *object, const char *const keys[], const struct file_sums *sums)
{
	for (; *keys; keys++)
		json_object_set_new(object, *keys, value_of(*keys, sums));
}

static json_t *top_rows(const struct file_listing *listing, const char *own_key)
{
	json_t *rows = json_array();
	struct file_sums sums;

	for (size_t i = 0; i < listing->entries.count; i++) {
		json_t *row = json_object();

		file_group_sum(listing->table, listing->entries.items[i].group, &sums);
		add_values(row,
			   NAME_LIST("path", "host_path", "fs_type", own_key, "read_bytes",
				     "write_bytes", "read_calls", "write_calls", "opens",
				     "metadata_calls", "failed_calls", "cache_hit_share", "time_s"),
			   &sums);
		json_array_append_new(rows, row);
	}
	return rows;
}

static void describe_metadata_counts(const struct study *study)
{
	const char *gap = study->files.metadata_gaps[0];
	double metadata_calls = 0;

	for (int operation = DIRECTIONS; operation < OPERATION_COUNT; operation++)
		if (operation != OPERATION_OPEN)
			metadata_calls += counter_total(study, COUNTER_OPERATION + operation);
	if (!gap) {
		set_counter(study, "io.opens", COUNTER_OPERATION + OPERATION_OPEN);
		set_counter(study, "io.failed_calls", COUNTER_FAILED_CALLS);
		legacy_set(study->fingerprint, "io.metadata_calls", json_count(metadata_calls));
	}
	legacy_explain(study->fingerprint, "io.opens", gap);
	legacy_explain(study->fingerprint, "io.failed_calls", gap);
	legacy_explain(study->fingerprint, "io.metadata_calls", gap);
}

/* The threads' own counters are whole even where the records of files were lost. */
static void describe_counts(const struct study *study)
{
	const char *without_faults = profile_absence(study->profile, "faults");

	set_counter(study, "io.read_bytes", COUNTER_READ_BYTES);
	set_counter(study, "io.write_bytes", COUNTER_WRITE_BYTES);
	set_counter(study, "io.read_calls", COUNTER_READ_CALLS);
	set_counter(study, "io.write_calls", COUNTER_WRITE_CALLS);
	set_counter(study, "io.syncs", COUNTER_OPERATION + OPERATION_SYNC);
	describe_metadata_counts(study);
	if (!without_faults) {
		set_counter(study, "io.mapped_faults", COUNTER_FILE_FAULTS);
		set_counter(study, "io.unplaced_faults", COUNTER_UNPLACED_FAULTS);
	}
	legacy_explain(study->fingerprint, "io.mapped_faults", without_faults);
	legacy_explain(study->fingerprint, "io.unplaced_faults", without_faults);
}

static void describe_patterns(const struct study *study, const struct file_listing *listing)
{
	json_t *io = json_at(study->fingerprint, "io");
	struct file_sums sums;

	if (file_table_remainder(&study->files, &sums.done, &sums.failed_calls)) {
		legacy_explain(study->fingerprint, "io", "the records of some calls were lost");
		return;
	}
	if (!listing->members.count) {
		legacy_explain(study->fingerprint, "io", "the profile has no use of a file");
		return;
	}
	file_group_sum(&study->files,
		       (struct file_group){listing->members.items, listing->members.count}, &sums);
	add_values(io,
		   NAME_LIST("time_s", "read_sizes", "write_sizes", "sequential_share",
			     "cache_hit_share"),
		   &sums);
	if (study->without_samples)
		legacy_explain(study->fingerprint, "io.time_s", study->without_samples);
	legacy_explain(study->fingerprint, "io.sequential_share", "nothing was read or written");
	legacy_explain(study->fingerprint, "io.cache_hit_share",
		       sums.done.moved[OPERATION_READ].with[TRAIT_ANY].bytes
			       ? "the reads were asynchronous, or from a file system whose "
				 "cache the kernel does not account for"
			       : "nothing was read");
}

/* Those that several nodes opened, and that are one file to them. */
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

static void describe_extent(const struct study *study)
{
	const struct file_table *table = &study->files;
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
		legacy_set(study->fingerprint, "files.count", json_count(files));
		legacy_set(study->fingerprint, "files.path_count", json_count(paths));
	}
	legacy_explain(study->fingerprint, "files.count", table->metadata_gaps[0]);
	legacy_explain(study->fingerprint, "files.path_count", table->metadata_gaps[0]);
	legacy_set(study->fingerprint, "files.folded",
		   json_pack("{s:o, s:o, s:o}", "lookups",
			     json_count(profile_number(study->profile, "folded_names")),
			     "directories", json_count(folding.directories), "calls",
			     json_count(folding.calls)));
}

void describe_files(struct study *study)
{
	static const struct file_query by_file = {.grouping = BY_FILE, .limit = MOST_FILES};
	static const struct file_query by_mount = {.grouping = BY_MOUNT, .limit = MOST_MOUNTS};
	const char *absence = file_table_absence(study->profile), *gap = without_file_bytes(study);
	struct file_listing listing;

	legacy_explain(study->fingerprint, "io", gap);
	legacy_explain(study->fingerprint, "files", absence);
	if (absence)
		return;
	describe_extent(study);
	if (study->profile->parts.count)
		legacy_set(study->fingerprint, "files.shared_count",
			   json_count(count_shared(&study->files)));
	legacy_explain(study->fingerprint, "files.shared_count", "the profile is of one node");
	if (!gap)
		describe_file_systems(study);
	legacy_explain(study->fingerprint, "files.file_systems", gap);
	file_listing_init(&listing, &study->files, &by_file);
	legacy_set(study->fingerprint, "files.top", top_rows(&listing, "mount"));
	if (!gap) {
		describe_counts(study);
		describe_patterns(study, &listing);
	}
	file_listing_free(&listing);
	file_listing_init(&listing, &study->files, &by_mount);
	legacy_set(study->fingerprint, "files.mounts", top_rows(&listing, "path_count"));
	file_listing_free(&listing);
	describe_pipeline(study);
}
