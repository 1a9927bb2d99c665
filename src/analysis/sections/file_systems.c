#include "analysis/sections/file_systems.h"

#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/map.h"
#include "base/text.h"
#include "model/file_systems.h"

#define MOST_LISTED 8
#define SHORTEST_SLICE_NS (500 * MILLISECOND_NS)
/* A file system is busy while all threads together spend this share of the time in it. */
#define BUSY_SHARE 0.1

struct io_amounts {
	double bytes[DIRECTIONS], calls, time_s;
};

struct file_system_load {
	uint64_t hash;
	const struct profile_mount *mount;
	struct io_amounts total, slices[PROFILE_MAX_BINS];
};

/* A container often mounts a subdirectory, so the host's mount point is a prefix of its path. */
static size_t mount_point_length(const struct profile_mount *mount)
{
	size_t whole = strlen(mount->host_path), root = strlen(mount->root);

	return root > 1 && root <= whole && !strcmp(mount->host_path + whole - root, mount->root)
		       ? MAX(whole - root, 1)
		       : whole;
}

static void add(struct io_amounts *sum, const struct io_amounts *more, double share)
{
	for (int direction = 0; direction < DIRECTIONS; direction++)
		sum->bytes[direction] += share * more->bytes[direction];
	sum->calls += share * more->calls;
	sum->time_s += share * more->time_s;
}

/* A process's use of a file is spread evenly from its first call to its last. */
static void add_use(struct file_system_load *system, const struct usage *usage, int64_t slice_ns)
{
	struct io_amounts amounts = {
		{usage->moved[OPERATION_READ].with[PATTERN_ANY].bytes,
		 usage->moved[OPERATION_WRITE].with[PATTERN_ANY].bytes},
		usage_calls_from(usage, OPERATION_READ),
		seconds(usage_ns_from(usage, OPERATION_READ) + usage->fault_ns)};
	double to = fmin((double)usage->time.to / slice_ns, PROFILE_MAX_BINS - 0.5),
	       from = fmin((double)usage->time.from / slice_ns, to);

	add(&system->total, &amounts, 1);
	for (int slice = from; slice <= to; slice++)
		add(&system->slices[slice], &amounts,
		    to > from ? (fmin(slice + 1, to) - fmax(slice, from)) / (to - from) : 1);
}

static void list_busy_periods(const struct file_system_load *system, double slice_s, double wall_s,
			      struct fingerprint_busy_period_list *periods)
{
	schema_start_list(periods);
	for (int first = 0, end = 0; first < PROFILE_MAX_BINS; first = ++end) {
		struct io_amounts sum = {0};

		for (; end < PROFILE_MAX_BINS && system->slices[end].time_s >= BUSY_SHARE * slice_s;
		     end++)
			add(&sum, &system->slices[end], 1);
		if (end == first)
			continue;

		struct fingerprint_busy_period *row =
			schema_append(fingerprint_busy_period, periods);

		row->start_s = fmin(first * slice_s, wall_s);
		row->end_s = fmin(end * slice_s, wall_s);
		row->read_bytes = sum.bytes[OPERATION_READ];
		row->write_bytes = sum.bytes[OPERATION_WRITE];
		row->calls = sum.calls;
		row->time_s = sum.time_s;
	}
}

static void describe_system(const struct file_table *table, const struct file_system_load *system,
			    int64_t slice_ns, struct fingerprint_file_system *out)
{
	const struct profile_mount *mount = system->mount;
	AUTO_FREE char *point = alloc_copy(mount->host_path, mount_point_length(mount));

	out->path = text_reversible(point);
	out->fs_type = text_reversible(mount->type);
	out->is_shared = flag_of(file_system_is_shared(mount->type));
	out->read_bytes = system->total.bytes[OPERATION_READ];
	out->write_bytes = system->total.bytes[OPERATION_WRITE];
	out->calls = system->total.calls;
	out->time_s = file_table_time_s(table, system->total.time_s);
	list_busy_periods(system, seconds(slice_ns), seconds(table->profile->wall_ns), &out->busy);
}

static int compare_systems(const void *first, const void *second)
{
	const struct file_system_load *a = *(void *const *)first, *b = *(void *const *)second;
	int order =
		ORDER(file_system_is_shared(b->mount->type), file_system_is_shared(a->mount->type));

	order = order ?: ORDER(b->total.time_s, a->total.time_s);
	return order ?: ORDER(b->total.calls, a->total.calls) ?: ORDER(a->hash, b->hash);
}

struct fingerprint_file_system_list file_system_loads(const struct file_table *table)
{
	const struct profile *profile = table->profile;
	AUTO_FREE struct file_system_load **of_mounts =
		alloc_zeroed(profile->mounts.count + 1, sizeof(void *));
	struct map systems = MAP_OF(struct file_system_load, hash);
	int64_t slice_ns = MAX(profile->bin_ns, SHORTEST_SLICE_NS);
	struct fingerprint_file_system_list rows = {0};
	struct usage usage;

	array_each (use, &profile->uses) {
		const struct profile_mount *mount = table->mounts[use->name];

		if (!mount || !mount->host_path || !file_system_holds_data(mount->type))
			continue;

		struct file_system_load **system = &of_mounts[mount - profile->mounts.items];

		if (!*system)
			*system = map_obtain(&systems,
					     &(uint64_t){hash_name(0, mount->host_path,
								   mount_point_length(mount))});
		(*system)->mount = mount;
		profile_use_usage(profile, use, &usage);
		add_use(*system, &usage, slice_ns);
	}

	item_list order = map_list(&systems);

	array_sort(&order, compare_systems);
	schema_start_list(&rows);
	for (size_t i = 0; i < MIN(order.count, MOST_LISTED); i++)
		describe_system(table, order.items[i], slice_ns,
				schema_append(fingerprint_file_system, &rows));
	array_free(&order);
	map_clear(&systems);
	return rows;
}
