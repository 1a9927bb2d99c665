#include "analysis/files/table.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "analysis/facts/program_names.h"
#include "analysis/facts/queries.h"
#include "analysis/facts/uncounted_io.h"
#include "base/hash.h"
#include "base/map.h"
#include "base/text.h"
#include "model/file_systems.h"

/* `path` hashes a name as the job saw it, and `location` its place in its file system. */
struct name_hashes {
	uint64_t path, location;
	uint64_t local_copy; /* equal for the same path on other nodes' local disks */
};

struct keyed_index {
	uint64_t key;
	uint32_t index;
};

typedef ARRAY(struct keyed_index) keyed_list;

static int compare_keyed(const void *first, const void *second)
{
	const struct keyed_index *a = first, *b = second;

	return ORDER(a->key, b->key) ?: ORDER(a->index, b->index);
}

/*
 * Device numbers differ between kernels, so a shared file system is identified by its mount
 * point.
 */
static struct name_hashes hashes_of_mount(const struct profile *profile,
					  const struct profile_mount *mount)
{
	const struct profile_part *part = profile_part_of_name(profile, mount->name);
	uint64_t type = hash_name(0, mount->type, strlen(mount->type));
	uint64_t location = part && mount->host_path && file_system_is_shared(mount->type)
				    ? hash_path(type, mount->host_path)
				    : hash_path(hash_number(part ? part->kernel : 0, mount->device),
						mount->root);

	return (struct name_hashes){0, location, hash_path(type, mount->host_path ?: mount->root)};
}

static bool is_changed_by(const struct profile *profile, const struct profile_use *use)
{
	const struct profile_name *name = &profile->names.items[use->name - 1];
	struct usage usage;

	profile_use_usage(profile, use, &usage);
	return name->is_deleted || name->renamed_from ||
	       (!use->error && (usage_calls(&usage, OPERATION_WRITE) || usage.writable_faults));
}

/* The nodes' local copies of a library are one row. Files that the job changes stay separate. */
static void join_unchanged(struct file_table *table, const struct name_hashes *hashes)
{
	const struct profile *profile = table->profile;
	struct map changed = {.key_size = sizeof(uint64_t), .item_size = sizeof(uint64_t)};

	array_each (use, &profile->uses)
		if (is_changed_by(profile, use))
			map_obtain(&changed, &hashes[use->name].location);
	for (size_t id = 1; id <= profile->names.count; id++)
		if (!map_find(&changed, &hashes[id].location))
			table->keys[id] = hash_number(hashes[id].path, ~hashes[id].local_copy >> 1);
	map_clear(&changed);
}

static struct name_hashes *hash_names(struct file_table *table)
{
	const struct profile *profile = table->profile;
	struct name_hashes *hashes = alloc_zeroed(profile->names.count + 1, sizeof(*hashes));

	table->mounts = alloc_zeroed(profile->names.count + 1, sizeof(void *));
	table->keys = alloc_zeroed(profile->names.count + 1, sizeof(*table->keys));
	array_each (mount, &profile->mounts)
		table->mounts[mount->name] = mount;
	for (size_t id = 1; id <= profile->names.count; id++) {
		const struct profile_name *name = file_name(table, id);
		const struct profile_mount *own = table->mounts[id];
		const struct name_hashes *parent = &hashes[name->parent];
		size_t length = strlen(name->text);

		hashes[id] = own ? hashes_of_mount(profile, own)
				 : (struct name_hashes){
					   0,
					   hash_name(name->parent ? parent->location : id,
						     name->text, length),
					   hash_name(parent->local_copy, name->text, length)};
		hashes[id].path = hash_name(parent->path, name->text, length);
		table->mounts[id] = own ?: table->mounts[name->parent];
		table->keys[id] = hash_number(hashes[id].path, ~hashes[id].location >> 1);
	}
	if (profile->last_node)
		join_unchanged(table, hashes);
	return hashes;
}

/* Names in several containers are one row where they have the same path and mean the same file. */
static uint32_t *choose_row_names(const struct profile *profile, const uint64_t *keys)
{
	uint32_t *row_names = alloc_zeroed(profile->names.count + 1, sizeof(*row_names));
	keyed_list used = {0};

	array_each (use, &profile->uses)
		if (use == profile->uses.items || use->name != use[-1].name)
			array_push(&used, {keys[use->name], use->name});
	array_sort(&used, compare_keyed);
	array_each (item, &used)
		row_names[item->index] = item > used.items && item->key == item[-1].key
						 ? row_names[item[-1].index]
						 : item->index;
	array_free(&used);
	return row_names;
}

static void gather_rows(struct file_table *table, const uint32_t *row_names)
{
	const struct profile *profile = table->profile;
	keyed_list order = {0};

	array_each (use, &profile->uses)
		array_push(&order, {row_names[use->name], use - profile->uses.items});
	array_sort(&order, compare_keyed);
	array_each (item, &order) {
		if (item == order.items || item->key != item[-1].key) {
			struct file_row row = {item->key, table->rows.count, table->uses.count, 0};

			array_push(&table->rows, row);
		}

		struct file_row *row = &table->rows.items[table->rows.count - 1];
		const struct profile_use *use = &profile->uses.items[item->index];

		/* A name that was opened knows more of the file. */
		if (!file_name(table, row->name)->was_opened)
			row->name = use->name;
		row->use_count++;
		array_push(&table->uses, {use});
	}
	array_free(&order);
}

static uint32_t first_of(struct file_row *rows, uint32_t index)
{
	while (rows[index].content != index)
		index = rows[index].content = rows[rows[index].content].content;
	return index;
}

static void unite(struct file_row *rows, keyed_list *list)
{
	array_sort(list, compare_keyed);
	array_each (item, list) {
		if (item == list->items || item->key != item[-1].key)
			continue;

		uint32_t a = first_of(rows, item->index), b = first_of(rows, item[-1].index);

		rows[MAX(a, b)].content = MIN(a, b);
	}
	array_free(list);
}

static void find_contents(struct file_table *table, const struct name_hashes *hashes)
{
	struct file_row *rows = table->rows.items;
	keyed_list list = {0};

	array_each (row, &table->rows)
		array_push(&list, {hashes[row->name].location, row - rows});
	unite(rows, &list);
	array_each (row, &table->rows)
		if (file_name(table, row->name)->identity)
			array_push(&list, {file_name(table, row->name)->identity, row - rows});
	unite(rows, &list);
	array_each (row, &table->rows)
		row->content = first_of(rows, row - rows);
}

const char *file_table_absence(const struct profile *profile)
{
	return system_calls_absence(profile);
}

static bool is_unsampled(const struct profile *profile)
{
	double samples = 0;

	array_each (time, &profile->times)
		samples += time->key.state == TIME_SAMPLED ? time->samples : 0;
	return profile->times.count && samples < FEWEST_SAMPLES;
}

/* Blocked time is exact, and a time this long is mostly blocked time. */
#define RELIABLE_TIME_S 0.02

double file_table_time_s(const struct file_table *table, double time_s)
{
	return table->is_unsampled && time_s < RELIABLE_TIME_S ? NAN : time_s;
}

void file_table_init(struct file_table *table, const struct profile *profile)
{
	*table = (struct file_table){.profile = profile,
				     .is_unsampled = is_unsampled(profile),
				     .programs = program_names_find(profile),
				     .gaps = uncounted_transfers_by_process(profile),
				     .metadata_gaps = uncounted_metadata_by_process(profile)};

	AUTO_FREE struct name_hashes *hashes = hash_names(table);
	AUTO_FREE uint32_t *row_names = choose_row_names(profile, table->keys);

	gather_rows(table, row_names);
	find_contents(table, hashes);
}

void file_table_add_callers(struct file_table *table, const struct code_paths *tree)
{
	table->callers = file_callers_find(table->profile, tree);
}

void file_table_free(struct file_table *table)
{
	file_callers_free(&table->callers);
	array_free(&table->rows);
	array_free(&table->uses);
	free(table->mounts);
	free(table->keys);
	free(table->programs);
	free(table->gaps);
	free(table->metadata_gaps);
}

void file_row_usage(const struct file_table *table, const struct file_row *row, struct usage *done,
		    struct usage *failed)
{
	struct usage usage;

	*done = (struct usage){0};
	if (failed)
		*failed = *done;
	file_each_use (use, table, row) {
		if ((*use)->error && !failed)
			continue;
		profile_use_usage(table->profile, *use, &usage);
		usage_add((*use)->error ? failed : done, &usage);
	}
}

static void add_thread_totals(const struct profile *profile, struct usage *done,
			      uint64_t *failed_calls)
{
	array_each (thread, &profile->threads) {
		const uint64_t *counters = thread->counters;

		if (profile->processes.items[thread->process - 1].runtime)
			continue;
		for (int direction = 0; direction < DIRECTIONS; direction++) {
			struct transfer_totals *all = &done->moved[direction].with[PATTERN_ANY];

			all->calls += counters[COUNTER_OPERATION + direction];
			all->bytes += counters[COUNTER_READ_BYTES + direction];
		}
		for (int operation = DIRECTIONS; operation < OPERATION_COUNT; operation++)
			USAGE_METADATA(done, operation).calls +=
				counters[COUNTER_OPERATION + operation];
		*failed_calls += counters[COUNTER_FAILED_CALLS];
	}
}

bool file_table_remainder(const struct file_table *table, struct usage *done,
			  uint64_t *failed_calls)
{
	const struct profile *profile = table->profile;
	struct usage in_rows[2] = {0}, usage;

	*done = (struct usage){0};
	*failed_calls = 0;
	/* Otherwise a difference is only that between the moments at which the two were read. */
	if (!(profile_number(profile, "lost_file_records") +
		      profile_number(profile, "lost_events") >
	      0))
		return false;
	array_each (use, &profile->uses) {
		profile_use_usage(profile, use, &usage);
		usage_add(&in_rows[use->error != 0], &usage);
	}
	add_thread_totals(profile, done, failed_calls);
	*failed_calls -= MIN(*failed_calls, usage_calls_from(&in_rows[1], OPERATION_READ));
	usage_take_gain(done, &in_rows[0]);
	return *failed_calls || usage_calls_from(done, OPERATION_READ);
}

bool file_table_lost_calls(const struct file_table *table)
{
	struct usage done;
	uint64_t failed_calls;

	return file_table_remainder(table, &done, &failed_calls);
}

bool file_is_folded(const struct file_table *table, int64_t name)
{
	return file_name(table, name)->parent && !*file_name(table, name)->text;
}

struct file_folding file_table_folding(const struct file_table *table)
{
	struct file_folding folding = {0};
	struct usage done, failed;

	array_each (row, &table->rows) {
		if (!file_is_folded(table, row->name))
			continue;
		file_row_usage(table, row, &done, &failed);
		usage_add(&done, &failed);
		folding.directories++;
		folding.calls += usage_calls_from(&done, OPERATION_READ);
	}
	return folding;
}

static const char *text_of(const struct file_table *table, int64_t name)
{
	return file_is_folded(table, name) ? FOLDED_NAME : file_name(table, name)->text;
}

/* The names from below `top` down to `name`, after a prefix. A `top` of 0 is the root. */
static char *join(const struct file_table *table, const char *prefix, int64_t top, int64_t name)
{
	size_t start = strcmp(prefix, "/") != 0 ? strlen(prefix) : 0, end = start;

	for (int64_t id = name; id != top && file_name(table, id)->parent;
	     id = file_name(table, id)->parent)
		end += 1 + strlen(text_of(table, id));
	if (!end)
		return alloc_string("/");

	char *path = memcpy(alloc_zeroed(end + 1, 1), prefix, start);

	for (int64_t id = name; end > start; id = file_name(table, id)->parent) {
		size_t length = strlen(text_of(table, id));

		memcpy(path + (end -= length), text_of(table, id), length);
		path[--end] = '/';
	}
	return path;
}

char *file_path(const struct file_table *table, int64_t name)
{
	return join(table, "", 0, name);
}

char *file_host_path(const struct file_table *table, int64_t name)
{
	const struct profile_mount *mount = table->mounts[name];

	return mount && mount->host_path ? join(table, mount->host_path, mount->name, name) : NULL;
}

/*
 * Other file systems have a cache of their own, as GPFS and ZFS do, or fetch data without the
 * kernel's I/O accounting.
 */
bool mount_tells_cache_hits(const struct profile_mount *mount)
{
	return mount && !mount->is_unaccounted &&
	       text_is_in(mount->type,
			  NAME_LIST("ext2", "ext3", "ext4", "xfs", "btrfs", "f2fs", "vfat", "exfat",
				    "nfs", "nfs4", "tmpfs", "overlay"));
}

double file_cached_bytes(const struct profile_mount *mount, const struct usage *usage)
{
	const struct transfers *reads = &usage->moved[OPERATION_READ];
	uint64_t bytes = reads->with[PATTERN_ANY].bytes;
	uint64_t calls = usage_calls(usage, OPERATION_READ) + usage_calls(usage, OPERATION_WRITE);

	if (!mount_tells_cache_hits(mount) || usage->opaque_opens)
		return NAN;
	if (usage->direct_calls == calls)
		return 0;
	/* Another thread may have fetched for an asynchronous request. */
	return usage->async_calls && bytes ? NAN
					   : (double)(bytes - MIN(reads->fetched_bytes, bytes));
}
