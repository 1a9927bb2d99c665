#include "analysis/findings/files/rule.h"
#include "base/text.h"

#define LEAST_BYTES MIB
#define LEAST_SHARE_OF_READS 0.1
#define MOST_READ_AHEAD_BYTES (16 * MIB)

/* These write a file and then avoid the cache on purpose, to measure the storage. */
static bool avoids_cache(const struct used_file *file, const struct file_access *access)
{
	const char *program =
		file->table->profile->processes.items[access->use->process - 1].program;

	return access->usage.direct_calls || text_is_in(program, NAME_LIST("fio", "ior", "iozone"));
}

/* The most that reads can have fetched of data that the job had not touched. */
static double first_touch_bytes(const struct used_file *file)
{
	const struct usage *total = &file->total;
	struct span read = total->ranges[OPERATION_READ], written = total->ranges[OPERATION_WRITE];
	double end = fmin(fmax(total->size.to, read.to), read.to + MOST_READ_AHEAD_BYTES);
	double untouched = fmax(ceil(end / BLOCK_BYTES) * BLOCK_BYTES - read.from, 0);
	double own = fmin(written.to, end) - fmax(written.from, read.from);

	if (total->times[OPERATION_WRITE].from >= total->times[OPERATION_READ].from)
		return untouched;
	array_each (access, &file->accesses)
		if (avoids_cache(file, access))
			return untouched;
	/* Writes may have left gaps. */
	own -= fmax(span_length(written) - total->moved[OPERATION_WRITE].with[PATTERN_ANY].bytes,
		    0);
	return untouched - fmax(own, 0);
}

/* Of the reads that are left to explain. */
static double fetched_bytes(const struct file_access *access)
{
	const struct transfers *reads = &access->usage.moved[OPERATION_READ];

	return access->unattributed[OPERATION_READ].bytes *
	       fmin(ratio(reads->fetched_bytes, reads->with[PATTERN_ANY].bytes), 1);
}

static void low_cache_use_examine(struct used_file *file, struct io_cost *cost)
{
	const struct transfers *reads = &file->total.moved[OPERATION_READ];
	double fetched = 0;

	if (!reads->fetched_bytes || file->is_folded || !mount_tells_cache_hits(file->mount))
		return;
	array_each (access, &file->accesses)
		fetched += fetched_bytes(access);

	double again = fetched - first_touch_bytes(file);

	if (again <= LEAST_SHARE_OF_READS * reads->with[PATTERN_ANY].bytes)
		return;
	array_each (access, &file->accesses) {
		struct io_load left = access->unattributed[OPERATION_READ];
		double bytes = fetched_bytes(access) * again / fetched;
		/* The misses did all of the waiting, and all the running beyond the copy. */
		double missing_s =
			left.waiting_s + fmax(left.running_s - left.bytes / CACHE_BYTES_PER_S, 0);

		if (bytes > 0)
			io_cost_attribute(cost, access, OPERATION_READ,
					  load_part(left, bytes / left.bytes),
					  missing_s * again / fetched);
	}
}

static bool low_cache_use_describe(const struct io_cost *cost, struct fingerprint_finding *out)
{
	out->summary =
		alloc_printf("%s of %s missed the page cache, although the job had used it before.",
			     BYTES_TEXT(cost->total.bytes), cost->place);
	out->advice =
		alloc_string("Request more memory, reuse the data sooner, and avoid O_DIRECT.");
	return cost->total.bytes >= LEAST_BYTES;
}

const struct file_rule low_cache_use_rule = {
	.id = "low-cache-use",
	.examine = low_cache_use_examine,
	.describe = low_cache_use_describe,
};
