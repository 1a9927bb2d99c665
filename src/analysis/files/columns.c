#include "analysis/files/columns.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "model/names.h"

/* The share of cache hits is given only if it is known for this share of the bytes read. */
#define LEAST_CHECKED_SHARE 0.9
#define A_FILE (BY_FILE | BY_CONTENT)
#define A_PLACE (A_FILE | BY_DIRECTORY | BY_MOUNT)

/* Sets of operations. */
#define ONLY(operation) (1 << OPERATION_##operation)
#define TRANSFERS (ONLY(READ) | ONLY(WRITE))
#define METADATA ((1 << OPERATION_COUNT) - 1 - TRANSFERS)

#define each_operation(operation, set)                                                             \
	for (int(operation) = 0; (set) >> (operation); (operation)++)                              \
		if ((set) >> (operation)&1)

enum column_subject {
	ABOUT_PATH,
	ABOUT_HOST_PATH,
	ABOUT_MOUNT,
	ABOUT_TYPE,
	ABOUT_KIND,
	ABOUT_OLD_PATH,
	ABOUT_DELETED,
	ABOUT_FOLDED,
	ABOUT_FUNCTION,
	ABOUT_SOURCE,
	ABOUT_MINOR,
	ABOUT_MAJOR,
	ABOUT_TIME,
	ABOUT_START,
	ABOUT_END,
};

static bool is_remainder(const struct file_sums *sums)
{
	return !sums->group.count;
}

static int64_t name_of(const struct file_sums *sums)
{
	return is_remainder(sums) ? 0 : sums->group.members->name;
}

static char *place_text(const struct file_sums *sums, int about)
{
	const struct file_table *table = sums->table;
	int64_t id = name_of(sums);

	if (!id)
		return is_remainder(sums) && about == ABOUT_PATH ? alloc_string(LOST_PATH) : NULL;

	const struct profile_name *name = file_name(table, id);
	const struct profile_mount *mount = table->mounts[id];

	switch (about) {
	case ABOUT_HOST_PATH:
		return file_host_path(table, id);
	case ABOUT_MOUNT:
		return mount ? file_path(table, mount->name) : NULL;
	case ABOUT_TYPE:
		return mount ? alloc_string(mount->type) : NULL;
	case ABOUT_KIND:
		return name->was_opened && !file_is_folded(table, id)
			       ? alloc_string(name->is_directory ? "directory" : "file")
			       : NULL;
	case ABOUT_OLD_PATH:
		return name->renamed_from ? file_path(table, name->renamed_from) : NULL;
	default:
		return file_path(table, id);
	}
}

static double place_flag(const struct file_sums *sums, int about)
{
	if (!name_of(sums))
		return NAN;
	return about == ABOUT_FOLDED ? file_is_folded(sums->table, name_of(sums))
				     : file_name(sums->table, name_of(sums))->is_deleted;
}

static const struct profile_process *process_with_id(const struct file_sums *sums, int64_t id)
{
	return &sums->table->profile->processes.items[id - 1];
}

static double pid(const struct file_sums *sums, int unused __attribute__((unused)))
{
	return is_remainder(sums)
		       ? NAN
		       : (double)process_with_id(sums, sums->group.members->use->process)->pid;
}

static char *command_line(const struct file_sums *sums, int unused __attribute__((unused)))
{
	if (is_remainder(sums))
		return NULL;

	const struct profile_process *process =
		process_with_id(sums, sums->group.members->use->process);
	char *line;
	size_t size;
	FILE *stream = alloc_checked(open_memstream(&line, &size));

	words_each (word, &process->arguments) {
		AUTO_FREE char *quoted = text_shell_word(word);

		fprintf(stream, "%s%s", word == process->arguments.bytes ? "" : " ", quoted);
	}
	fclose(stream);
	return line;
}

static char *busiest_program(const struct file_sums *sums, int unused __attribute__((unused)))
{
	return is_remainder(sums)
		       ? NULL
		       : alloc_string(process_with_id(sums, sums->busiest_process)->program);
}

/* The function is one of the busiest program's, so that the two columns can be read together. */
static char *caller_text(const struct file_sums *sums, int about)
{
	const struct file_callers *callers = &sums->table->callers;
	sampled_caller_list samples = {0};
	struct ranked_caller caller;

	file_each_member (member, sums->group)
		if (callers->samples.count &&
		    !strcmp(process_with_id(sums, member->use->process)->program,
			    process_with_id(sums, sums->busiest_process)->program))
			file_callers_collect(callers, member->use, ALL_OPERATIONS, &samples);

	size_t count = file_callers_rank(callers, &samples, &caller, 1);

	array_free(&samples);
	if (!count)
		return NULL;
	return about == ABOUT_SOURCE ? caller_source(&caller) : alloc_string(caller.function->name);
}

static double nodes(const struct file_sums *sums, int unused __attribute__((unused)))
{
	return is_remainder(sums) ? NAN : (double)file_group_nodes(sums->table, sums->group);
}

static char *only_node(const struct file_sums *sums, int unused)
{
	return nodes(sums, unused) == 1
		       ? alloc_string(profile_node_name(
				 sums->table->profile,
				 process_with_id(sums, sums->group.members->use->process)))
		       : NULL;
}

static double paths(const struct file_sums *sums, int unused __attribute__((unused)))
{
	return is_remainder(sums) ? NAN : (double)sums->paths;
}

static double bytes(const struct file_sums *sums, int directions)
{
	double total = 0;

	each_operation (direction, directions)
		total += sums->done.moved[direction].with[PATTERN_ANY].bytes;
	return sums->gap ? NAN : total;
}

static bool lacks(const struct file_sums *sums, int operations)
{
	return sums->lacks_metadata && operations & ~(TRANSFERS | ONLY(SYNC));
}

static double calls(const struct file_sums *sums, int operations)
{
	double total = 0;

	each_operation (operation, operations)
		total += usage_calls(&sums->done, operation);
	return sums->gap || lacks(sums, operations) ? NAN : total;
}

static double failed_calls(const struct file_sums *sums, int unused __attribute__((unused)))
{
	return sums->gap || sums->lacks_metadata ? NAN : (double)sums->failed_calls;
}

double file_sums_time_s(const struct file_sums *sums)
{
	return (usage_ns_from(&sums->done, OPERATION_READ) + sums->failed_ns +
		sums->done.fault_ns) /
	       1e9;
}

/* Waiting for storage is measured exactly, however few samples the run has. */
static double known_time(const struct file_sums *sums, double time_s)
{
	bool has_waited = sums->done.major_faults;

	for (int direction = 0; direction < DIRECTIONS; direction++)
		has_waited |= sums->done.moved[direction].with[PATTERN_ANY].waiting_ns > 0;
	return has_waited && time_s > 0 ? time_s : file_table_time_s(sums->table, time_s);
}

static double call_time(const struct file_sums *sums, int operations)
{
	double total_ns = 0;

	each_operation (operation, operations)
		total_ns += usage_ns(&sums->done, operation);
	return is_remainder(sums) || lacks(sums, operations) ? NAN
							     : known_time(sums, total_ns / 1e9);
}

static double whole_time(const struct file_sums *sums, int about)
{
	if (about == ABOUT_TIME)
		return is_remainder(sums) ? NAN : known_time(sums, file_sums_time_s(sums));
	return sums->time.to ? seconds(about == ABOUT_START ? sums->time.from : sums->time.to)
			     : NAN;
}

static double faults(const struct file_sums *sums, int about)
{
	if (is_remainder(sums) || profile_absence(sums->table->profile, "faults"))
		return NAN;
	if (about == ABOUT_TIME)
		return known_time(sums, seconds(sums->done.fault_ns));
	return about == ABOUT_MINOR ? sums->done.minor_faults : sums->done.major_faults;
}

static double sequential_share(const struct file_sums *sums, int directions)
{
	double scattered = 0, all = calls(sums, directions);

	each_operation (direction, directions)
		scattered += sums->done.moved[direction].with[PATTERN_RANDOM].calls;
	return all > 0 && !is_remainder(sums) ? fmax(1 - scattered / all, 0) : NAN;
}

static double cache_hit_share(const struct file_sums *sums, int unused __attribute__((unused)))
{
	return sums->checked_bytes > 0 &&
			       sums->checked_bytes >= LEAST_CHECKED_SHARE * bytes(sums, ONLY(READ))
		       ? sums->cached_bytes / sums->checked_bytes
		       : NAN;
}

static bool sizes(const struct file_sums *sums, int direction, file_column_items *items)
{
	for (int size = 0; size < SIZE_CLASS_COUNT; size++) {
		uint64_t count = sums->done.moved[direction].sizes[size];

		if (count)
			array_push(items, {{{"from_bytes", NULL,
					     size ? SIZE_CLASS_LIMIT(size - 1) + 1 : 0},
					    {"calls", NULL, count}}});
	}
	return !sums->gap && !is_remainder(sums);
}

struct call_count {
	uint32_t key;
	double calls;
};

typedef ARRAY(struct call_count) count_list;

static int compare_keys(const void *a, const void *b)
{
	return ORDER(((const struct call_count *)a)->key, ((const struct call_count *)b)->key);
}

static int compare_calls(const void *a, const void *b)
{
	return ORDER(((const struct call_count *)b)->calls, ((const struct call_count *)a)->calls)
		       ?: compare_keys(a, b);
}

/* Leaves one for each key, the one with most calls first. */
static void merge_counts(count_list *counts)
{
	size_t kept = 0;

	array_sort(counts, compare_keys);
	array_each (count, counts) {
		if (kept && counts->items[kept - 1].key == count->key)
			counts->items[kept - 1].calls += count->calls;
		else
			counts->items[kept++] = *count;
	}
	counts->count = kept;
	array_sort(counts, compare_calls);
}

static bool failures(const struct file_sums *sums, int operations, file_column_items *items)
{
	count_list counts = {0};
	struct usage usage;

	file_each_member (member, sums->group) {
		if (!member->use->error)
			continue;
		profile_use_usage(sums->table->profile, member->use, &usage);
		each_operation (operation, operations)
			if (usage_calls(&usage, operation))
				array_push(&counts,
					   {member->use->error * OPERATION_COUNT + operation,
					    usage_calls(&usage, operation)});
	}
	merge_counts(&counts);
	array_each (count, &counts) {
		int number = count->key / OPERATION_COUNT;

		array_push(items, {{{"operation",
				     names_get(NAMES_OPERATION, count->key % OPERATION_COUNT), 0},
				    {"error", strerrorname_np(number), number},
				    {"calls", NULL, count->calls}}});
	}
	array_free(&counts);
	return !is_remainder(sums);
}

static bool processes(const struct file_sums *sums, int direction, file_column_items *items)
{
	count_list counts = {0};
	struct usage usage;

	file_each_member (member, sums->group) {
		profile_use_usage(sums->table->profile, member->use, &usage);
		if (member->use->error || !usage_moves_data(&usage, direction))
			continue;

		/* A process that both wrote and read shows no data flow, so it comes last. */
		bool does_both = usage_moves_data(&usage, !direction);

		array_push(&counts, {member->use->process,
				     does_both ? -1 : (double)usage_calls(&usage, direction)});
	}
	merge_counts(&counts);
	array_each (count, &counts) {
		const struct profile_process *process = process_with_id(sums, count->key);

		array_push(items,
			   {{{"program", process->program, 0}, {"pid", NULL, process->pid}}});
	}
	array_free(&counts);
	return !is_remainder(sums);
}

/* clang-format off */
#define TEXT(key, how, with, ...) {key, COLUMN_TEXT, .text = (how), .argument = (with), __VA_ARGS__}
#define LIST(key, how, with, ...) {key, COLUMN_LIST, .list = (how), .argument = (with), __VA_ARGS__}
#define NUMBER(key, type, how, with, ...) \
	{key, COLUMN_##type, .number = (how), .argument = (with), __VA_ARGS__}
/* clang-format on */

const struct file_column file_columns[] = {
	TEXT("path", place_text, ABOUT_PATH),
	TEXT("host_path", place_text, ABOUT_HOST_PATH, .groupings = A_PLACE),
	TEXT("mount", place_text, ABOUT_MOUNT, .groupings = A_PLACE),
	TEXT("fs_type", place_text, ABOUT_TYPE, .groupings = A_PLACE),
	TEXT("kind", place_text, ABOUT_KIND, .groupings = A_FILE),
	NUMBER("deleted", FLAG, place_flag, ABOUT_DELETED, .groupings = A_FILE),
	TEXT("renamed_from", place_text, ABOUT_OLD_PATH, .groupings = A_FILE),
	NUMBER("folded", FLAG, place_flag, ABOUT_FOLDED, .groupings = A_FILE),
	NUMBER("pid", ID, pid, 0, .groupings = BY_PROCESS),
	TEXT("program", busiest_program, 0),
	TEXT("command", command_line, 0, .groupings = BY_PROCESS),
	TEXT("function", caller_text, ABOUT_FUNCTION),
	TEXT("source", caller_text, ABOUT_SOURCE),
	NUMBER("path_count", COUNT, paths, 0, .groupings = ~BY_FILE),
	NUMBER("bytes", BYTES, bytes, TRANSFERS, .is_summary = true),
	NUMBER("read_bytes", BYTES, bytes, ONLY(READ)),
	NUMBER("write_bytes", BYTES, bytes, ONLY(WRITE)),
	NUMBER("calls", COUNT, calls, TRANSFERS | METADATA, .is_summary = true),
	NUMBER("read_calls", COUNT, calls, ONLY(READ)),
	NUMBER("write_calls", COUNT, calls, ONLY(WRITE)),
	NUMBER("opens", COUNT, calls, ONLY(OPEN)),
	NUMBER("metadata_calls", COUNT, calls, METADATA - ONLY(OPEN)),
	NUMBER("closes", COUNT, calls, ONLY(CLOSE)),
	NUMBER("stats", COUNT, calls, ONLY(STAT)),
	NUMBER("listings", COUNT, calls, ONLY(LIST)),
	NUMBER("seeks", COUNT, calls, ONLY(SEEK)),
	NUMBER("renames", COUNT, calls, ONLY(RENAME)),
	NUMBER("unlinks", COUNT, calls, ONLY(UNLINK)),
	NUMBER("mkdirs", COUNT, calls, ONLY(MKDIR)),
	NUMBER("syncs", COUNT, calls, ONLY(SYNC)),
	NUMBER("other_calls", COUNT, calls, ONLY(OTHER)),
	NUMBER("failed_calls", COUNT, failed_calls, 0),
	LIST("failures", failures, TRANSFERS | METADATA),
	LIST("read_sizes", sizes, OPERATION_READ),
	LIST("write_sizes", sizes, OPERATION_WRITE),
	NUMBER("sequential_share", SHARE, sequential_share, TRANSFERS),
	NUMBER("read_sequential_share", SHARE, sequential_share, ONLY(READ)),
	NUMBER("write_sequential_share", SHARE, sequential_share, ONLY(WRITE)),
	NUMBER("cache_hit_share", SHARE, cache_hit_share, 0),
	NUMBER("minor_faults", COUNT, faults, ABOUT_MINOR),
	NUMBER("major_faults", COUNT, faults, ABOUT_MAJOR),
	NUMBER("time_s", SECONDS, whole_time, ABOUT_TIME),
	NUMBER("read_s", SECONDS, call_time, ONLY(READ)),
	NUMBER("write_s", SECONDS, call_time, ONLY(WRITE)),
	NUMBER("metadata_s", SECONDS, call_time, METADATA),
	NUMBER("fault_s", SECONDS, faults, ABOUT_TIME),
	NUMBER("first_s", TIMESTAMP, whole_time, ABOUT_START),
	NUMBER("last_s", TIMESTAMP, whole_time, ABOUT_END),
	LIST("writers", processes, OPERATION_WRITE),
	LIST("readers", processes, OPERATION_READ),
	NUMBER("node_count", COUNT, nodes, 0),
	TEXT("node", only_node, 0),
};

const size_t file_column_count = COUNT_OF(file_columns);

const struct file_column *file_column_find(const char *key)
{
	for (size_t i = 0; i < file_column_count; i++)
		if (!strcmp(file_columns[i].key, key))
			return &file_columns[i];
	return NULL;
}

bool file_column_applies(const struct file_column *column, unsigned grouping)
{
	return !column->groupings || column->groupings & grouping;
}

double file_column_number(const struct file_column *column, const struct file_sums *sums)
{
	return column->number(sums, column->argument);
}

char *file_column_text(const struct file_column *column, const struct file_sums *sums)
{
	return column->text(sums, column->argument);
}

bool file_column_list(const struct file_column *column, const struct file_sums *sums,
		      file_column_items *items)
{
	items->count = 0;
	return column->list(sums, column->argument, items);
}
