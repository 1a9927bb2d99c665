#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "base/sort.h"
#include "model/call_tree_reader.h"
#include "model/reader.h"

static void read_fact(struct reader *reader)
{
	double number = reader_real(reader, 1);

	array_push(&reader->profile->facts,
		   {reader_text(reader, 0), number, reader_words(reader, 1)});
}

static void read_absence(struct reader *reader)
{
	array_push(&reader->profile->absences,
		   {reader_text(reader, 0), NAN, reader_words(reader, 1)});
}

static void read_extent(struct reader *reader)
{
	struct profile *profile = reader->profile;

	profile->bin_ns = reader_integer(reader, 1, 1, MAX_TIME_NS / PROFILE_MAX_BINS);
	profile->wall_ns = reader_integer(reader, 0, 0, profile->bin_ns * PROFILE_MAX_BINS - 1);
	profile->bins = profile->wall_ns / profile->bin_ns + 1;
}

static void read_reading(struct reader *reader)
{
	array_push(&reader->profile->readings, {reader_text(reader, 0), reader_text(reader, 1),
						reader_text(reader, 2), reader_real(reader, 3)});
}

static void read_container(struct reader *reader)
{
	struct profile *profile = reader->profile;

	array_push(&profile->containers,
		   {reader_next_id(reader, profile->containers.count), reader_text(reader, 1),
		    reader_optional_text(reader, 2), reader_optional_text(reader, 3),
		    reader_amount(reader, 4)});
}

static void read_process(struct reader *reader)
{
	struct profile *profile = reader->profile;
	struct profile_process process = {
		.id = reader_next_id(reader, profile->processes.count),
		.parent = reader_integer(reader, 1, 0, profile->processes.count),
		.pid = reader_amount(reader, 2),
		.origin = reader_named(reader, 3, NAMES_ORIGIN, ORIGIN_FOUND),
		.start_ns = reader_amount(reader, 4),
		.end_ns = reader_integer(reader, 5, STILL_RUNNING, MAX_TIME_NS),
		.program = reader_text(reader, 6),
		.arguments = reader_words(reader, 7),
		.environment = reader_words(reader, 8),
		.container = reader_integer(reader, 9, 0, profile->containers.count),
		.runtime = reader_optional_text(reader, 10),
		.instruction_sets = reader_words(reader, 11),
		.resident_bytes = reader_amount(reader, 12),
	};

	array_push(&profile->processes, process);
}

static void read_thread(struct reader *reader)
{
	struct profile *profile = reader->profile;
	AUTO_FREE char *name = reader_text(reader, 6);
	struct profile_thread thread = {
		.id = reader_next_id(reader, profile->threads.count),
		.process = reader_integer(reader, 1, 1, profile->processes.count),
		.tid = reader_amount(reader, 2),
		.start_ns = reader_amount(reader, 3),
		.end_ns = reader_integer(reader, 4, STILL_RUNNING, MAX_TIME_NS),
		.allowed_cpus = reader_amount(reader, 5),
	};

	snprintf(thread.name, sizeof(thread.name), "%s", name);
	array_push(&profile->threads, thread);
}

static void read_counter(struct reader *reader)
{
	int64_t thread = reader_integer(reader, 0, 1, reader->profile->threads.count);
	int counter = reader_named(reader, 1, NAMES_COUNTER, -1);

	if (!reader->out_of_range && counter >= 0)
		reader->profile->threads.items[thread - 1].counters[counter] =
			reader_amount(reader, 2);
}

static void read_object(struct reader *reader)
{
	struct profile *profile = reader->profile;

	array_push(&profile->objects, {reader_next_id(reader, profile->objects.count),
				       reader_cut_text(reader, 1, PATH_MAX),
				       reader_amount(reader, 2), reader_optional_text(reader, 3)});
}

static void read_frame(struct reader *reader)
{
	struct profile *profile = reader->profile;

	profile->stack_count =
		reader_integer(reader, 0, profile->stack_count ?: 1, profile->stack_count + 1);
	array_push(&profile->frames,
		   {profile->stack_count, reader_integer(reader, 1, 1, profile->objects.count),
		    reader_optional_text(reader, 2)});
}

static void read_time(struct reader *reader)
{
	struct profile *profile = reader->profile;
	int state = reader_named(reader, 2, NAMES_STATE, -1);
	struct time_key key = {
		.thread = reader_integer(reader, 0, 1, profile->threads.count),
		.bin = reader_integer(reader, 1, 0, profile->bins - 1),
		.state = state,
		.call = reader_named(reader, 3, NAMES_CALL, CALL_OTHER),
		.stack = reader_integer(reader, 4, 0, profile->stack_count),
		.work = reader_named(reader, 5, NAMES_WORK, WORK_OTHER),
	};

	if (state >= 0)
		array_push(&profile->times,
			   {key, reader_amount(reader, 6), reader_amount(reader, 7)});
}

static void read_waker(struct reader *reader)
{
	struct profile *profile = reader->profile;
	int wake = reader_named(reader, 2, NAMES_WAKE, -1);

	if (wake >= 0)
		array_push(&profile->wakers,
			   {{reader_integer(reader, 0, 1, profile->threads.count),
			     reader_integer(reader, 1, 0, profile->threads.count), wake},
			    reader_amount(reader, 3),
			    reader_amount(reader, 4)});
}

static void read_long_wait(struct reader *reader)
{
	struct profile *profile = reader->profile;

	array_push(&profile->long_waits,
		   {reader_integer(reader, 0, 1, profile->threads.count),
		    reader_named(reader, 1, NAMES_AWAITED, AWAITS_UNKNOWN),
		    reader_amount(reader, 2), reader_integer(reader, 3, STILL_RUNNING, MAX_TIME_NS),
		    reader_integer(reader, 4, 0, INT64_MAX),
		    reader_integer(reader, 5, 0, INT32_MAX)});
}

static void read_series(struct reader *reader)
{
	int series = reader_named(reader, 0, NAMES_SERIES, -1);

	if (series >= 0)
		reader->profile
			->series[series][reader_integer(reader, 1, 0, PROFILE_MAX_BINS - 1)] =
			reader_real(reader, 2);
}

static void read_address_sample(struct reader *reader)
{
	struct profile *profile = reader->profile;
	struct profile_address_sample address_sample = {
		.thread = reader_integer(reader, 0, 1, profile->threads.count),
		.time_ns = reader_integer(reader, 1, 0, profile->wall_ns),
		.stack = reader_integer(reader, 2, 0, profile->stack_count),
		.near = reader_integer(reader, 3, 0, ADDRESS_SAMPLE_PAGES),
		.location = reader_integer(reader, 8, 0, INT32_MAX),
		.store = {reader_amount(reader, 9),
			  reader_integer(reader, 10, 0, STORE_AMONG_OTHERS),
			  reader_amount(reader, 14)},
		.stride = {reader_integer(reader, 11, STRIDE_OF_ROWS, INT32_MAX),
			   reader_integer(reader, 12, 0, CACHE_LINE_BYTES),
			   reader_integer(reader, 13, 0, INT32_MAX)},
	};

	for (int i = 0; i < ADDRESS_SAMPLE_PAGES; i++)
		address_sample.pages[i] = reader_amount(reader, 4 + i);
	array_push(&profile->address_samples, address_sample);
}

static void read_path(struct reader *reader)
{
	struct profile *profile = reader->profile;

	reader_next_id(reader, profile->names.count);
	array_push(&profile->names,
		   {
			   .parent = reader_integer(reader, 1, 0, profile->names.count),
			   .text = reader_text(reader, 2),
			   .identity = reader_integer(reader, 3, 0, INT64_MAX),
			   .renamed_from = reader_integer(reader, 4, 0, reader_amount(reader, 8)),
			   .was_opened = reader_amount(reader, 5),
			   .is_directory = reader_amount(reader, 6),
			   .is_deleted = reader_amount(reader, 7),
		   });
}

static void read_mount(struct reader *reader)
{
	struct profile *profile = reader->profile;

	array_push(&profile->mounts,
		   {reader_integer(reader, 0, 1, profile->names.count), reader_text(reader, 1),
		    reader_amount(reader, 2), reader_text(reader, 3),
		    reader_optional_text(reader, 4), profile_absence(profile, "storage") != NULL});
}

static void read_use(struct reader *reader)
{
	struct profile *profile = reader->profile;
	struct profile_use use = {
		.name = reader_integer(reader, 0, 1, profile->names.count),
		.process = reader_integer(reader, 1, 1, profile->processes.count),
		.error = reader_integer(reader, 2, 0, MAX_ERRNO),
		.packed_start = profile->packed_uses.count,
	};
	struct usage usage;

	reader_usage(reader, 3, &usage);
	usage_pack(&usage, &profile->packed_uses);
	use.packed_size = profile->packed_uses.count - use.packed_start;
	array_push(&profile->uses, use);
}

static void read_link(struct reader *reader)
{
	struct profile *profile = reader->profile;
	int transport = reader_named(reader, 1, NAMES_TRANSPORT, -1);

	if (transport >= 0)
		array_push(&profile->links, {reader_integer(reader, 0, 1, profile->processes.count),
					     transport, reader_text(reader, 2),
					     reader_text(reader, 3), reader_amount(reader, 4),
					     reader_amount(reader, 5), reader_amount(reader, 6),
					     reader_integer(reader, 7, NOT_YET, MAX_TIME_NS),
					     reader_integer(reader, 8, NOT_YET, MAX_TIME_NS)});
}

static void read_part(struct reader *reader)
{
	struct profile *profile = reader->profile;
	struct profile_part before =
		profile->parts.count ? profile->parts.items[profile->parts.count - 1]
				     : (struct profile_part){.first_process = 1, .first_name = 1};
	struct profile_part part = {
		.node_name = reader_text(reader, 0),
		.step = reader_optional_text(reader, 1),
		.node = reader_integer(reader, 2, 0,
				       profile->parts.count ? profile->last_node + 1 : 0),
		.kernel = reader_amount(reader, 3),
		.first_process = reader_integer(reader, 4, before.first_process,
						profile->processes.count + 1),
		.first_name =
			reader_integer(reader, 5, before.first_name, profile->names.count + 1),
		.clock_lead_ns = reader_integer(reader, 6, -2 * MAX_TIME_NS, 2 * MAX_TIME_NS),
		.node_peak_bytes = reader_real(reader, 7),
		.has_address_samples = reader_amount(reader, 8),
	};

	profile->last_node = MAX(profile->last_node, part.node);
	array_push(&profile->parts, part);
}

/* The process whose id is in the first column, or NULL. */
static struct profile_process *process_of_row(struct reader *reader)
{
	int64_t id = reader_integer(reader, 0, 1, reader->profile->processes.count);

	return reader->out_of_range ? NULL : &reader->profile->processes.items[id - 1];
}

static void read_failure(struct reader *reader)
{
	struct profile_process *process = process_of_row(reader);

	if (process)
		process->exit_code = reader_integer(reader, 1, 1, UINT8_MAX);
}

static void read_fork_group(struct reader *reader)
{
	struct profile_process *process = process_of_row(reader);

	if (process)
		process->group_peak = (struct profile_group_peak){reader_amount(reader, 1),
								  reader_amount(reader, 2)};
}

static void read_death(struct reader *reader)
{
	struct profile_process *process = process_of_row(reader);

	if (!process)
		return;
	process->signal = reader_integer(reader, 1, 1, MAX_SIGNAL);
	process->is_oom_victim = reader_amount(reader, 2);
	process->oom_limit_bytes = reader_amount(reader, 3);
}

static void note_unrecorded(struct profile *profile, const char *source)
{
	array_push(&profile->absences,
		   {alloc_string(source), NAN,
		    words_from_vector((char *[]){
			    "the profile was written by an older whorl, which did not record them",
			    NULL})});
}

static void place_processes(struct profile *profile)
{
	size_t part = 0;

	array_each (process, &profile->processes) {
		while (part + 1 < profile->parts.count &&
		       profile->parts.items[part + 1].first_process <= process->id)
			part++;
		process->part = part;
		process->node = profile->parts.count ? profile->parts.items[part].node : 0;
	}
}

#define LINK_COLUMNS "SELECT process, transport, own, other, start_ns, sent_bytes, received_bytes, "
#define TOUCH_COLUMNS "SELECT thread, time_ns, stack, near, page_0, page_1, page_2, page_3, "

static const struct reader_table deaths = {
	"deaths", "SELECT process, signal, out_of_memory, limit_bytes FROM deaths", read_death};

#define HEAD_TABLES 3

/* A profile need not have this table. */
static const struct reader_table long_waits = {
	"long_waits",
	"SELECT thread, awaited, from_ns, to_ns, lock, holder FROM long_waits ORDER BY thread",
	read_long_wait};

#define LATEST PROFILE_FORMAT_VERSION

/* A table refers only to those above it. */
static const struct versioned_table {
	struct reader_table table;
	long first_version, last_version;
} tables[] = {
	{{"facts", "SELECT name, value FROM facts", read_fact}, 1, LATEST},
	{{"facts",
	  "SELECT (SELECT value FROM facts WHERE name = 'wall_ns'),"
	  " (SELECT value FROM facts WHERE name = 'bin_ns')",
	  read_extent},
	 1,
	 LATEST},
	{{"absences", "SELECT source, reason FROM absences", read_absence}, 1, LATEST},
	{{"readings", "SELECT source, device, metric, value FROM readings ORDER BY 1, 2, 3",
	  read_reading},
	 1,
	 LATEST},
	{{"containers",
	  "SELECT id, runtime, image, engine_id, asked_ns FROM containers ORDER BY id",
	  read_container},
	 1,
	 LATEST},
	{{"processes",
	  "SELECT id, parent, pid, origin, start_ns, end_ns, program, arguments, environment,"
	  " container, runtime, instruction_sets, resident_bytes FROM processes ORDER BY id",
	  read_process},
	 1,
	 LATEST},
	{{"failures", "SELECT process, exit_code FROM failures", read_failure}, 4, LATEST},
	{{"fork_groups", "SELECT process, least_bytes, most_bytes FROM fork_groups",
	  read_fork_group},
	 4,
	 LATEST},
	{{"threads",
	  "SELECT id, process, tid, start_ns, end_ns, allowed_cpus, name FROM threads ORDER BY id",
	  read_thread},
	 1,
	 LATEST},
	{{"counters", "SELECT thread, counter, value FROM counters", read_counter}, 1, LATEST},
	{{"objects", "SELECT id, path, hides_mpi, NULL FROM objects ORDER BY id", read_object},
	 1,
	 3},
	{{"objects", "SELECT id, path, hides_mpi, build_id FROM objects ORDER BY id", read_object},
	 4,
	 LATEST},
	{{"frames", "SELECT stack, object, symbol FROM frames ORDER BY stack, depth", read_frame},
	 1,
	 LATEST},
	{{"times", "SELECT thread, bin, state, call, stack, work, ns, samples FROM times",
	  read_time},
	 1,
	 LATEST},
	{{"wakers", "SELECT thread, waker, wake, ns, count FROM wakers ORDER BY thread",
	  read_waker},
	 4,
	 LATEST},
	{{"series", "SELECT series, bin, value FROM series", read_series}, 1, LATEST},
	{{"touches", TOUCH_COLUMNS "0, 0, 0, 0, 0, 0, 0 FROM touches", read_address_sample}, 1, 3},
	{{"touches",
	  TOUCH_COLUMNS "location, store, store_kind, stride, used_bytes, steps_left, store_file"
			" FROM touches",
	  read_address_sample},
	 4,
	 LATEST},
	{{"paths",
	  "SELECT id, parent, name, identity, renamed_from, opened, directory, deleted,"
	  " (SELECT max(id) FROM paths) FROM paths ORDER BY id",
	  read_path},
	 1,
	 LATEST},
	{{"mounts", "SELECT path, type, device, root, host_path FROM mounts ORDER BY path",
	  read_mount},
	 1,
	 LATEST},
	{{"uses", "SELECT path, process, error, figures FROM uses ORDER BY 1, 2, 3", read_use},
	 1,
	 LATEST},
	{{"links", LINK_COLUMNS "-1, -1 FROM links", read_link}, 2, 2},
	{{"links", LINK_COLUMNS "first_sent_ns, first_received_ns FROM links", read_link},
	 3,
	 LATEST},
	{{"parts",
	  "SELECT node_name, step, node, kernel, first_process, first_path, clock_lead_ns,"
	  " node_peak_bytes, has_touches FROM parts ORDER BY id",
	  read_part},
	 3,
	 LATEST},
};

static bool is_wanted(const struct versioned_table *table, long version, enum reader_extent extent)
{
	return version >= table->first_version && version <= table->last_version &&
	       (extent == READ_ALL || table->table.read != read_address_sample);
}

static uint64_t thread_and_bin(const void *item)
{
	const struct profile_time *time = item;

	return (uint64_t)time->key.thread * PROFILE_MAX_BINS + time->key.bin;
}

static uint64_t time_of_address_sample(const void *sample)
{
	return ((const struct profile_address_sample *)sample)->time_ns;
}

/* The path may be that of a temporary file. */
static void refuse_shrunk(const struct reader *reader, struct error *error)
{
	AUTO_FREE char *job = profile_read_text(reader->path, "job_id");

	if (job)
		error_set(error, "the profile of job %s was shrunk to its fingerprint", job);
	else
		error_set(error, "'%s' was shrunk to its fingerprint", reader->path);
	error->number = ENODATA;
	error_remedy(error, "Its measurements are gone. `whorl report`, `compare` and `size` still "
			    "work on it.");
}

struct profile *reader_profile(struct reader *reader, enum reader_extent extent,
			       struct error *error)
{
	CLEANUP(profile_free) struct profile *profile = alloc_zeroed(1, sizeof(*profile));

	if (extent != READ_HEAD && !reader->is_own && reader_is_shrunk(reader)) {
		refuse_shrunk(reader, error);
		return NULL;
	}
	if (extent != READ_HEAD && !reader->is_own && !reader_check_whole(reader, error))
		return NULL;
	for (int series = 0; series < SERIES_COUNT; series++)
		for (int bin = 0; bin < PROFILE_MAX_BINS; bin++)
			profile->series[series][bin] = NAN;
	reader->profile = profile;
	for (size_t i = 0; i < (extent == READ_HEAD ? HEAD_TABLES : COUNT_OF(tables)); i++)
		if (is_wanted(&tables[i], reader->version, extent) &&
		    !reader_each(reader, &tables[i].table, 0, error))
			return NULL;
	/* ORDER BY would take longer than reading the rows. */
	array_sort_by_key(&profile->times, thread_and_bin);
	array_sort_by_key(&profile->address_samples, time_of_address_sample);
	if (reader->version < FIRST_VERSION_WITH_CALL_TREE)
		note_unrecorded(profile, "call_tree");
	else if (extent != READ_HEAD && !call_tree_read(reader, error))
		return NULL;
	if (extent != READ_HEAD &&
	    sqlite3_table_column_metadata(reader->database, NULL, long_waits.name, NULL, NULL, NULL,
					  NULL, NULL, NULL) == SQLITE_OK &&
	    !reader_each(reader, &long_waits, 0, error))
		return NULL;
	if (reader->version == 1)
		note_unrecorded(profile, "links");
	if (sqlite3_table_column_metadata(reader->database, NULL, deaths.name, NULL, NULL, NULL,
					  NULL, NULL, NULL))
		note_unrecorded(profile, "deaths");
	else if (extent != READ_HEAD && !reader_each(reader, &deaths, 0, error))
		return NULL;
	place_processes(profile);
	return TAKE(profile);
}

struct profile *profile_read(const char *path, struct error *error)
{
	CLEANUP(reader_close) struct reader reader;

	return reader_open(&reader, path, error) ? reader_profile(&reader, READ_ALL, error) : NULL;
}

struct profile *reader_own_profile(sqlite3 *database, char *path, struct error *error)
{
	struct reader reader = {database, path, PROFILE_FORMAT_VERSION, .is_own = true};

	for (int kind = 0; kind < NAME_KIND_COUNT; kind++)
		for (int number = 0; number < NAMES_PER_KIND_LIMIT; number++)
			reader.numbers[kind][number] = names_get(kind, number) ? number : -1;
	return reader_profile(&reader, READ_ALL, error);
}

bool profile_is_database(const char *start, size_t size)
{
	static const char magic[] = "SQLite format 3";

	return size >= sizeof(magic) && !memcmp(start, magic, sizeof(magic));
}
