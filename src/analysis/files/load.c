/* The job's load on each file system of the host, and when it waited for one. */
#include <string.h>
#include <sys/param.h>

#include "analysis/study.h"
#include "base/clock.h"
#include "base/hash.h"
#include "model/file_systems.h"

#define MOST_LISTED 8
#define SHORTEST_SLICE_NS (500 * MILLISECOND_NS)
/* A job is busy with a file system while its threads together spend this share of the time there.
 */
#define BUSY_SHARE 0.1

struct amounts {
	double bytes[DIRECTIONS], calls, time_s;
};

struct file_system {
	uint64_t hash;
	const struct profile_mount *mount;
	struct amounts total, slices[PROFILE_MAX_BINS];
};

/* A container's mount is often of a folder further down. */
static size_t length_of_point(const struct profile_mount *mount)
{
	size_t whole = strlen(mount->host_path), root = strlen(mount->root);

	return root > 1 && root <= whole && !strcmp(mount->host_path + whole - root, mount->root)
		       ? MAX(whole - root, 1)
		       : whole;
}

static void add(struct amounts *sum, const struct amounts *more, double share)
{
	for (int direction = 0; direction < DIRECTIONS; direction++)
		sum->bytes[direction] += share * more->bytes[direction];
	sum->calls += share * more->calls;
	sum->time_s += share * more->time_s;
}

/* A process's use of a file is spread evenly from its first call to its last. */
static void add_use(struct file_system *system, const struct usage *usage, int64_t slice_ns)
{
	struct amounts amounts = {{usage->moved[OPERATION_READ].with[TRAIT_ANY].bytes,
				   usage->moved[OPERATION_WRITE].with[TRAIT_ANY].bytes},
				  usage_calls_from(usage, OPERATION_READ),
				  seconds(usage_ns_from(usage, OPERATION_READ) + usage->fault_ns)};
	double to = fmin((double)usage->time.to / slice_ns, PROFILE_MAX_BINS - 0.5),
	       from = fmin((double)usage->time.from / slice_ns, to);

	add(&system->total, &amounts, 1);
	for (int slice = from; slice <= to; slice++)
		add(&system->slices[slice], &amounts,
		    to > from ? (fmin(slice + 1, to) - fmax(slice, from)) / (to - from) : 1);
}

static json_t *with_amounts(json_t *row, const struct amounts *amounts)
{
	json_object_set_new(row, "read_bytes", json_count(amounts->bytes[OPERATION_READ]));
	json_object_set_new(row, "write_bytes", json_count(amounts->bytes[OPERATION_WRITE]));
	json_object_set_new(row, "calls", json_count(amounts->calls));
	json_object_set_new(row, "time_s", json_figure(amounts->time_s));
	return row;
}

static json_t *busy_spells(const struct file_system *system, double slice_s, double wall_s)
{
	json_t *spells = json_array();

	for (int first = 0, end = 0; first < PROFILE_MAX_BINS; first = ++end) {
		struct amounts sum = {0};

		for (; end < PROFILE_MAX_BINS && system->slices[end].time_s >= BUSY_SHARE * slice_s;
		     end++)
			add(&sum, &system->slices[end], 1);
		if (end > first)
			json_array_append_new(
				spells,
				with_amounts(json_pack("{s:o, s:o}", "start_s",
						       json_figure(fmin(first * slice_s, wall_s)),
						       "end_s",
						       json_figure(fmin(end * slice_s, wall_s))),
					     &sum));
	}
	return spells;
}

static int compare_systems(const void *first, const void *second)
{
	const struct file_system *a = *(void *const *)first, *b = *(void *const *)second;

	return ORDER(file_system_is_shared(b->mount->type), file_system_is_shared(a->mount->type)) ?: ORDER(b->total.time_s, a->total.time_s) ?: ORDER(b->total.calls, a->total.calls) ?: ORDER(a->hash, b->hash);
}

void describe_file_systems(struct study *study)
{
	const struct profile *profile = study->profile;
	AUTO_FREE struct file_system **of_mounts =
		alloc_zeroed(profile->mounts.count + 1, sizeof(void *));
	struct map systems = MAP_OF(struct file_system, hash);
	int64_t slice_ns = MAX(profile->bin_ns, SHORTEST_SLICE_NS);
	json_t *rows = json_array();
	struct usage usage;

	array_each (use, &profile->uses) {
		const struct profile_mount *mount = study->files.mounts[use->name];

		if (!mount || !mount->host_path || !file_system_holds_data(mount->type))
			continue;

		struct file_system **system = &of_mounts[mount - profile->mounts.items];

		if (!*system)
			*system = map_obtain(&systems,
					     &(uint64_t){hash_name(0, mount->host_path,
								   length_of_point(mount))});
		(*system)->mount = mount;
		profile_use_usage(profile, use, &usage);
		add_use(*system, &usage, slice_ns);
	}

	item_list order = map_list(&systems);

	array_sort(&order, compare_systems);
	for (size_t i = 0; i < MIN(order.count, MOST_LISTED); i++) {
		const struct file_system *system = order.items[i];
		const struct profile_mount *mount = system->mount;
		AUTO_FREE char *point = alloc_copy(mount->host_path, length_of_point(mount));
		json_t *row = json_pack("{s:o, s:o, s:b}", "path", json_name(point), "fs_type",
					json_name(mount->type), "is_shared",
					file_system_is_shared(mount->type));

		json_object_set_new(
			with_amounts(row, &system->total), "busy",
			busy_spells(system, seconds(slice_ns), seconds(profile->wall_ns)));
		json_object_set_new(
			row, "time_s",
			json_figure(file_table_time_s(&study->files, system->total.time_s)));
		json_array_append_new(rows, row);
	}
	legacy_set(study->fingerprint, "files.file_systems", rows);
	array_free(&order);
	map_clear(&systems);
}
