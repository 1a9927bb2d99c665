#include "analysis/findings/files/used_file.h"

#include "base/clock.h"
#include "base/text.h"

/*
 * A request has a fixed cost and a cost for each byte. These are the sizes at which the two are
 * equal: for a copy from the page cache, and for storage, where the size is latency times
 * bandwidth. They differ far less between machines than either cost does.
 */
#define BREAK_EVEN_COPY_BYTES (8 * KIB)
#define BREAK_EVEN_STORAGE_BYTES (128 * KIB)
/* The samples of a call include its probe, which a run without whorl would not have. */
#define PROBE_S 200e-9

static struct io_load load_of(const struct transfer_totals *totals)
{
	return (struct io_load){totals->calls, totals->bytes, seconds(totals->running_ns),
				seconds(totals->waiting_ns)};
}

void access_unpack(struct file_access *access, const struct profile *profile)
{
	profile_use_usage(profile, access->use, &access->usage);
	for (int direction = 0; direction < DIRECTIONS; direction++)
		access->unattributed[direction] =
			load_of(&access->usage.moved[direction].with[PATTERN_ANY]);
	for (int operation = DIRECTIONS; operation < OPERATION_COUNT; operation++) {
		const struct call_totals *tally = &USAGE_METADATA(&access->usage, operation);

		access->unattributed[operation] =
			(struct io_load){tally->calls, 0, seconds(tally->ns), 0};
	}
	for (struct io_load *left = access->unattributed;
	     left < access->unattributed + OPERATION_COUNT; left++)
		left->running_s -= fmin(left->calls * PROBE_S, left->running_s);
}

void used_file_start(struct used_file *file, const struct file_row *row)
{
	const struct file_table *table = file->table;

	file->mount = table->mounts[row->name];
	file->is_directory = file_name(table, row->name)->is_directory;
	file->is_nameless = file_name(table, row->name)->is_deleted &&
			    *file_name(table, row->name)->text == '#';
	file->is_folded = file_is_folded(table, row->name);
	file->accesses.count = file->failures.count = 0;
	file->total = (struct usage){0};
	used_file_add(file, row);
}

void used_file_add(struct used_file *file, const struct file_row *row)
{
	file_each_use (use, file->table, row) {
		struct file_access *access = (*use)->error
						     ? array_push(&file->failures, {.use = *use})
						     : array_push(&file->accesses, {.use = *use});

		access_unpack(access, file->table->profile);
		if ((*use)->error)
			continue;
		usage_add(&file->total, &access->usage);
		for (int operation = 0; operation < OPERATION_COUNT; operation++)
			access->unattributed[operation].running_s +=
				access->unattributed[operation].calls *
				file->wrappers[(*use)->process].per_call_s[operation];
	}
}

void used_file_free(struct used_file *file)
{
	array_free(&file->accesses);
	array_free(&file->failures);
}

bool used_file_is_local(const struct used_file *file)
{
	return !file->mount ||
	       text_is_in(file->mount->type, NAME_LIST("zfs", "squashfs", "erofs")) ||
	       (mount_tells_cache_hits(file->mount) && !text_starts_with(file->mount->type, "nfs"));
}

struct io_load access_unattributed(const struct file_access *access, int direction,
				   enum request_pattern pattern)
{
	const struct transfer_totals *with = access->usage.moved[direction].with,
				     *all = &with[PATTERN_ANY];
	const struct io_load *left = &access->unattributed[direction];

	return (struct io_load){left->calls * ratio(with[pattern].calls, all->calls),
				left->bytes * ratio(with[pattern].bytes, all->bytes),
				left->running_s * ratio(with[pattern].running_ns, all->running_ns),
				left->waiting_s * ratio(with[pattern].waiting_ns, all->waiting_ns)};
}

void access_take(struct file_access *access, int operation, struct io_load part)
{
	struct io_load *left = &access->unattributed[operation];

	*left = (struct io_load){fmax(left->calls - part.calls, 0),
				 fmax(left->bytes - part.bytes, 0),
				 fmax(left->running_s - part.running_s, 0),
				 fmax(left->waiting_s - part.waiting_s, 0)};
}

double access_take_opens(struct file_access *access, double opens)
{
	/* Language runtimes ask for a file's size and position as they open it. */
	static const double per_open[OPERATION_COUNT] = {
		[OPERATION_OPEN] = 1,  [OPERATION_CLOSE] = 2,  [OPERATION_STAT] = 3,
		[OPERATION_SEEK] = 2,  [OPERATION_RENAME] = 1, [OPERATION_UNLINK] = 1,
		[OPERATION_OTHER] = 2,
	};
	double taken_s = 0;

	for (int operation = DIRECTIONS; operation < OPERATION_COUNT; operation++) {
		struct io_load part =
			load_of_calls(access->unattributed[operation], opens * per_open[operation]);

		taken_s += load_s(part);
		access_take(access, operation, part);
	}
	return taken_s;
}

bool access_is_unbuffered(const struct used_file *file, const struct file_access *access)
{
	return access->usage.direct_calls || !used_file_is_local(file);
}

bool access_is_inherited_stream(const struct file_access *access)
{
	return access->usage.stream_calls && !usage_calls(&access->usage, OPERATION_OPEN);
}

struct span process_life(const struct profile *profile, int64_t process)
{
	const struct profile_process *row = &profile->processes.items[process - 1];

	return (struct span){row->start_ns,
			     row->end_ns == STILL_RUNNING ? profile->wall_ns : row->end_ns};
}

struct io_load load_part(struct io_load load, double share)
{
	return (struct io_load){load.calls * share, load.bytes * share, load.running_s * share,
				load.waiting_s * share};
}

struct io_load load_of_calls(struct io_load load, double calls)
{
	return load_part(load, fmin(ratio(calls, load.calls), 1));
}

double load_overhead_s(struct io_load load)
{
	double size = ratio(load.bytes, load.calls);

	return load.running_s * BREAK_EVEN_COPY_BYTES / (BREAK_EVEN_COPY_BYTES + size) +
	       load.waiting_s * BREAK_EVEN_STORAGE_BYTES / (BREAK_EVEN_STORAGE_BYTES + size);
}
