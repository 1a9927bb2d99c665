#include "analysis/files/listing.h"

#include <math.h>
#include <string.h>

#include "analysis/files/data_flow.h"

/* Calls on a directory count in that directory, not in its parent. */
static uint32_t directory_of(const struct file_table *table, uint32_t name, size_t most_depth)
{
	size_t depth = 0;

	if (!file_name(table, name)->is_directory || file_is_folded(table, name))
		name = file_name(table, name)->parent ?: name;
	for (uint32_t id = name; file_name(table, id)->parent; id = file_name(table, id)->parent)
		depth++;
	for (; depth > most_depth; depth--)
		name = file_name(table, name)->parent;
	return name;
}

static struct file_member place_row(const struct file_listing *listing, const struct file_row *row)
{
	const struct file_table *table = listing->table;
	const struct profile_mount *mount = table->mounts[row->name];
	unsigned grouping = listing->query->grouping;
	struct file_member member = {.row = row - table->rows.items};

	if (grouping & (BY_FILE | BY_CONTENT)) {
		member.name = row->name;
		member.key = (uint64_t)(grouping & BY_FILE ? member.row : row->content) << 32;
		return member;
	}
	if (grouping & BY_DIRECTORY)
		member.name = directory_of(table, row->name, listing->query->depth);
	else if (grouping & BY_MOUNT && mount)
		member.name = mount->name;
	member.key = table->keys[member.name];
	return member;
}

/* By the index of its first row, whether some use of a file passes the filter. */
static bool *choose_contents(const struct file_listing *listing, const bool *processes)
{
	const struct file_table *table = listing->table;
	bool *chosen = alloc_zeroed(table->rows.count + 1, sizeof(*chosen));

	array_each (row, &table->rows)
		if (file_filter_takes_name(&listing->query->filter, table, row->name))
			file_each_use (use, table, row)
				chosen[row->content] |= processes[(*use)->process];
	return chosen;
}

static void gather_members(struct file_listing *listing)
{
	const struct file_table *table = listing->table;
	const struct file_query *query = listing->query;
	AUTO_FREE bool *processes = alloc_zeroed(table->profile->processes.count + 1, sizeof(bool));

	array_each (process, &table->profile->processes)
		processes[process->id] = file_filter_takes_process(&query->filter, process,
								   table->programs[process->id]);

	/* A data flow needs both its ends, so there the filter takes or leaves whole files. */
	AUTO_FREE bool *contents =
		query->grouping & BY_CONTENT ? choose_contents(listing, processes) : NULL;

	array_each (row, &table->rows) {
		if (contents ? !contents[row->content]
			     : !file_filter_takes_name(&query->filter, table, row->name))
			continue;

		struct file_member place = place_row(listing, row);

		file_each_use (use, table, row) {
			uint32_t process = (*use)->process;

			if (contents || processes[process])
				array_push(
					&listing->members,
					{place.key ^ (query->grouping & BY_PROCESS ? process : 0),
					 place.row, place.name, *use});
		}
	}
}

static int compare_members(const void *first, const void *second)
{
	const struct file_member *a = first, *b = second;

	return ORDER(a->key, b->key) ?: ORDER(a->row, b->row) ?: ORDER(a->use, b->use);
}

void file_listing_gather(struct file_listing *listing, const struct file_table *table,
			 const struct file_query *query)
{
	*listing = (struct file_listing){.table = table, .query = query};
	gather_members(listing);
	array_sort(&listing->members, compare_members);
}

bool file_listing_next_group(const struct file_listing *listing, struct file_group *group)
{
	size_t start = group->members ? group->members - listing->members.items + group->count : 0;
	size_t end = start;

	while (end < listing->members.count &&
	       listing->members.items[end].key == listing->members.items[start].key)
		end++;
	if (end > start)
		*group = (struct file_group){listing->members.items + start, end - start};
	return end > start;
}

static int compare_entries(const void *first, const void *second)
{
	const struct file_entry *a = first, *b = second;
	int order = a->text && b->text ? strcmp(a->text, b->text) : ORDER(!a->text, !b->text);

	for (size_t i = 0; i < COUNT_OF(a->ranks) && !order; i++)
		order = ORDER(b->ranks[i], a->ranks[i]);
	return order ?: ORDER((uintptr_t)a->group.members, (uintptr_t)b->group.members);
}

static void keep_first(struct file_listing *listing)
{
	array_sort(&listing->entries, compare_entries);
	while (listing->query->limit && listing->entries.count > listing->query->limit)
		free(listing->entries.items[--listing->entries.count].text);
}

static void add_entry(struct file_listing *listing, const struct file_sums *sums)
{
	const struct file_column *order = listing->query->order;
	const struct transfers *moved = sums->done.moved;
	struct file_entry entry = {
		.group = sums->group,
		.ranks = {0, file_sums_time_s(sums),
			  moved[OPERATION_READ].with[PATTERN_ANY].bytes +
				  moved[OPERATION_WRITE].with[PATTERN_ANY].bytes,
			  usage_calls_from(&sums->done, OPERATION_READ) + sums->failed_calls},
	};

	if (listing->query->only_failed && !sums->failed_calls)
		return;
	if (order && order->type == COLUMN_TEXT) {
		entry.text = file_column_text(order, sums);
	} else if (order) {
		double number = file_column_number(order, sums);
		bool rises = order->type == COLUMN_ID || order->type == COLUMN_TIMESTAMP;

		entry.ranks[0] = isnan(number) ? -INFINITY : rises ? -number : number;
	}
	listing->gap = listing->gap ?: sums->gap;
	listing->entry_count++;
	array_push(&listing->entries, entry);
	if (listing->query->limit && listing->entries.count / 2 >= listing->query->limit)
		keep_first(listing);
}

static void gather_entries(struct file_listing *listing)
{
	bool is_pipeline = listing->query->grouping & BY_CONTENT;
	data_flow_list flows = {0};
	struct file_sums sums;

	for (struct file_group group = {0}; file_listing_next_group(listing, &group);) {
		if (is_pipeline)
			data_flows_find(listing->table, group, &flows);
		if (is_pipeline && !flows.count)
			continue;
		file_group_sum(listing->table, group, &sums);
		add_entry(listing, &sums);
	}
	array_free(&flows);
	file_group_sum(listing->table, (struct file_group){0}, &sums);
	if (!sums.failed_calls && !usage_calls_from(&sums.done, OPERATION_READ))
		return;
	listing->omits_remainder = is_pipeline || !file_filter_is_empty(&listing->query->filter);
	if (!listing->omits_remainder)
		add_entry(listing, &sums);
}

void file_listing_init(struct file_listing *listing, const struct file_table *table,
		       const struct file_query *query)
{
	file_listing_gather(listing, table, query);
	gather_entries(listing);
	keep_first(listing);
}

void file_listing_free(struct file_listing *listing)
{
	array_each (entry, &listing->entries)
		free(entry->text);
	array_free(&listing->entries);
	array_free(&listing->members);
}
