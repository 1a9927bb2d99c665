#include "analysis/files/data_flow.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "analysis/facts/launchers.h"

/* This limits the pairs for a file, such as a log, that every program writes and reads. */
#define MOST_WRITING_PROGRAMS 64
/*
 * How many of the writers that ended before a reader began are checked for having replaced the
 * data.
 */
#define MOST_VERSIONS_TRIED 8
#define NEVER UINT64_MAX

/* One process as a file's writer or reader. */
struct file_user {
	const struct profile_process *process;
	const char *program;
	struct span time;
	double bytes;
	bool is_uncertain; /* it has only faults that may have been writes */
	struct span range; /* the most that a reader read; a writer's only if it left no holes */
	uint64_t opened_ns;
	uint64_t version_ns; /* a reader saw nothing that was written before this */
	uint64_t latest_ns;  /* the last write of this writer, or of its program's earlier ones */
};

typedef ARRAY(struct file_user) file_user_list;

/* All processes of one program that wrote the file. */
struct writing_program {
	const struct file_user *first, *end;
	uint64_t second_ns; /* when another process than the first began */
	uint64_t ended_ns;  /* when the earliest to end did so */
	double bytes;
};

static int compare_users(const void *first, const void *second)
{
	const struct file_user *a = first, *b = second;

	return strcmp(a->program, b->program) ?: ORDER(a->time.from, b->time.from);
}

static struct span range_of(const struct usage *usage, enum operation direction)
{
	struct span range = usage->ranges[direction];

	if (direction == OPERATION_READ && (usage->minor_faults || usage->major_faults))
		span_widen(&range, usage->size);
	if (direction == OPERATION_READ)
		return range;
	if (usage->moved[direction].with[PATTERN_ANY].bytes != range.to - range.from)
		return (struct span){0};
	/* The file was no longer than what it wrote, so any data beyond came later. */
	if (range.to && !range.from && usage->size.to <= range.to)
		range.to = NEVER;
	return range;
}

static void gather_users(const struct file_table *table, struct file_group group,
			 file_user_list users[DIRECTIONS])
{
	struct usage usage;

	file_each_member (member, group) {
		const struct profile_use *use = member->use;
		const struct profile_process *process =
			&table->profile->processes.items[use->process - 1];

		/* A launcher's files hold settings for its ranks, not the job's data. */
		if (use->error || file_is_folded(table, use->name) || launcher_of(process))
			continue;
		profile_use_usage(table->profile, use, &usage);
		for (int direction = 0; direction < DIRECTIONS; direction++) {
			uint64_t bytes = usage.moved[direction].with[PATTERN_ANY].bytes;
			bool is_certain = usage_moves_data(&usage, direction);
			bool is_mapped = usage.minor_faults || usage.major_faults;

			if (is_certain || usage.writable_faults)
				array_push(&users[direction],
					   {process, table->programs[use->process],
					    is_mapped ? usage.time : usage.times[direction],
					    table->gaps[use->process] ? NAN : (double)bytes,
					    !is_certain, range_of(&usage, direction),
					    usage.time.from, 0, 0});
		}
	}
}

static int compare_ends(const void *a, const void *b)
{
	return ORDER(((const struct file_user *)a)->time.to,
		     ((const struct file_user *)b)->time.to);
}

/* How many users start, or end, before that time. They are sorted by it. */
static size_t count_before(const struct file_user *users, size_t count, bool by_end, uint64_t ns)
{
	size_t low = 0;

	while (low < count) {
		size_t middle = (low + count) / 2;

		if ((by_end ? users[middle].time.to : users[middle].time.from) < ns)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

/* A writer that overwrote all that a reader later read hides the earlier writers from it. */
static void find_versions(file_user_list *readers, file_user_list *writers)
{
	array_sort(writers, compare_ends);
	array_each (reader, readers) {
		size_t ended =
			count_before(writers->items, writers->count, true, reader->time.from);

		for (size_t i = ended;
		     reader->range.to && i > ended - MIN(ended, MOST_VERSIONS_TRIED); i--) {
			const struct file_user *writer = &writers->items[i - 1];

			if (writer->range.from <= reader->range.from &&
			    writer->range.to >= reader->range.to)
				reader->version_ns = MAX(reader->version_ns, writer->opened_ns);
		}
	}
}

static struct writing_program next_source(struct file_user **next, const struct file_user *end)
{
	struct writing_program source = {*next, NULL, NEVER, NEVER, 0};
	const struct profile_process *first = source.first->process;

	for (; *next < end && !strcmp((*next)->program, source.first->program); ++*next) {
		struct file_user *writer = *next;

		writer->latest_ns =
			MAX(writer->time.to, writer > source.first ? writer[-1].latest_ns : 0);
		if (writer->process != first)
			source.second_ns = MIN(source.second_ns, writer->time.from);
		if (writer->process->end_ns != STILL_RUNNING)
			source.ended_ns = MIN(source.ended_ns, (uint64_t)writer->process->end_ns);
		source.bytes += writer->bytes;
	}
	source.end = *next;
	return source;
}

static bool feeds(const struct writing_program *source, const struct file_user *reader)
{
	/* Processes that write to one mapping side by side share memory, as MPI's ranks do. */
	if (reader->is_uncertain && source->ended_ns > reader->time.from)
		return false;

	size_t begun =
		count_before(source->first, source->end - source->first, false, reader->time.to);

	if (begun && source->first[begun - 1].latest_ns < reader->version_ns)
		return false;
	return (reader->process == source->first->process
			? source->second_ns
			: source->first->time.from) < reader->time.to;
}

static void add_readers(const struct writing_program *source, const file_user_list *readers,
			data_flow_list *found)
{
	struct data_flow *last = NULL;

	array_each (reader, readers) {
		if (!feeds(source, reader))
			continue;
		if (!last || strcmp(last->reader, reader->program) != 0)
			last = array_push(found, {source->first->program, reader->program,
						  source->bytes, 0, source->first->time.from});
		last->read_bytes += reader->bytes;
	}
}

void data_flows_find(const struct file_table *table, struct file_group group, data_flow_list *found)
{
	file_user_list users[DIRECTIONS] = {0};
	file_user_list *readers = &users[OPERATION_READ], *writers = &users[OPERATION_WRITE];

	found->count = 0;
	if (group.count < 2)
		return;
	gather_users(table, group, users);
	if (readers->count && writers->count) {
		struct file_user *next = writers->items, *end = next + writers->count;

		find_versions(readers, writers);
		array_sort(readers, compare_users);
		array_sort(writers, compare_users);
		for (int programs = 0; next < end && programs < MOST_WRITING_PROGRAMS; programs++) {
			struct writing_program source = next_source(&next, end);

			add_readers(&source, readers, found);
		}
	}
	array_free(readers);
	array_free(writers);
}
