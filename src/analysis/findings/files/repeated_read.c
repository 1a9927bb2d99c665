#include "analysis/findings/files/concurrency.h"
#include "analysis/findings/files/rule.h"

#define LEAST_REPEATED_BYTES (512 * KIB)
/* One process could have kept the data. Less than this is a header, or a flag that it polls. */
#define LEAST_OWN_BYTES (16 * KIB)
#define FEWEST_OWN_PASSES 1.9
/* It is usual for a few steps to read one input, and for every program to read its own files. */
#define LEAST_SHARED_BYTES MIB
#define FEWEST_SHARED_PASSES 3.5

static double extent_of(const struct usage *usage)
{
	return span_length(usage->ranges[OPERATION_READ]);
}

/* Processes that live at the same time each need the data, and so does a reader of new data. */
static double needed_bytes(const struct used_file *file, double rewritten)
{
	timed_amount_list readers = {0};

	array_each (access, &file->accesses)
		array_push(&readers, {process_life(file->table->profile, access->use->process),
				      fmin(access->unattributed[OPERATION_READ].bytes,
					   extent_of(&access->usage) + rewritten)});

	double peak = timed_amounts_peak(&readers);

	array_free(&readers);
	return fmax(peak, extent_of(&file->total) + rewritten);
}

/* It is lost whichever rule has claimed the calls, as `random-io` does those for scattered chunks.
 */
static void add_decompression(struct io_cost *cost, struct file_access *access, double share)
{
	double bytes = share * access->usage.moved[OPERATION_READ].with[PATTERN_ANY].bytes;
	struct decompressor work =
		decompression_of(cost->decompression, cost->table, access->use, bytes);

	if (!(work.time_s > 0))
		return;
	cost->decompressing_s += work.time_s;
	cost->hdf5_s += work.is_hdf5 ? work.time_s : 0;
	io_cost_add(cost, access,
		    (struct io_loss){
			    .bytes = fmax(
				    bytes - share * access->unattributed[OPERATION_READ].bytes, 0),
			    .lost_s = work.time_s,
			    .operations = 1U << OPERATION_READ});
}

static void attribute_repeats(const struct used_file *file, struct io_cost *cost,
			      struct file_access *access, double share)
{
	struct io_load part = load_part(access->unattributed[OPERATION_READ], share);

	/* The first pass did the waiting. What was fetched twice is low-cache-use. */
	if (mount_tells_cache_hits(file->mount) && !access->usage.direct_calls)
		part.waiting_s = 0;
	io_cost_attribute(cost, access, OPERATION_READ, part, load_s(part));
}

static void repeated_read_prepare(struct io_cost *cost)
{
	cost->decompression = decompression_find(cost->table);
}

static void repeated_read_examine(struct used_file *file, struct io_cost *cost)
{
	double extent = extent_of(&file->total), bytes = 0;
	double rewritten = fmax(file->total.moved[OPERATION_WRITE].with[PATTERN_ANY].bytes -
					span_length(file->total.ranges[OPERATION_WRITE]),
				0);

	if (file->is_folded || extent < LEAST_OWN_BYTES || file->total.writable_faults)
		return;
	array_each (access, &file->accesses)
		bytes += access->unattributed[OPERATION_READ].bytes;
	if (extent >= LEAST_SHARED_BYTES && bytes >= FEWEST_SHARED_PASSES * extent) {
		double passes = bytes / needed_bytes(file, rewritten);

		if (passes >= FEWEST_SHARED_PASSES) {
			array_each (access, &file->accesses) {
				add_decompression(cost, access, 1 - 1 / passes);
				attribute_repeats(file, cost, access, 1 - 1 / passes);
			}
			return;
		}
	}
	array_each (access, &file->accesses) {
		double own = extent_of(&access->usage);
		double passes = ratio(access->unattributed[OPERATION_READ].bytes, own + rewritten);
		double all_passes =
			ratio(access->usage.moved[OPERATION_READ].with[PATTERN_ANY].bytes,
			      own + rewritten);

		if (own >= LEAST_OWN_BYTES && all_passes >= FEWEST_OWN_PASSES)
			add_decompression(cost, access, 1 - 1 / all_passes);
		if (own >= LEAST_OWN_BYTES && passes >= FEWEST_OWN_PASSES)
			attribute_repeats(file, cost, access, 1 - 1 / passes);
	}
}

static bool repeated_read_describe(const struct io_cost *cost, struct fingerprint_finding *out)
{
	bool is_decompressed = 2 * cost->decompressing_s > cost->total.lost_s;

	out->summary =
		alloc_printf("%s of %s was read %sagain, although the job had not changed it.",
			     BYTES_TEXT(cost->total.bytes), cost->place,
			     is_decompressed ? "and decompressed " : "");
	out->advice = alloc_string(
		2 * cost->hdf5_s > cost->total.lost_s
			? "HDF5 decompresses every chunk that a read touches, and by default "
			  "caches only a few MiB of them. "
			  "Read the dataset in one call, enlarge the chunk cache to hold the "
			  "chunks of a read (rdcc_nbytes in h5py, "
			  "H5Pset_chunk_cache in C), or store it with a chunk shape that matches "
			  "the reads."
		: is_decompressed
			? "Decompress it once and keep the result, or do all the work in one pass."
			: "Read it once and keep it in memory, or do all the work in one pass.");
	return cost->most_bytes >= LEAST_REPEATED_BYTES || io_cost_is_significant(cost);
}

const struct file_rule repeated_read_rule = {
	.id = "repeated-read",
	.prepare = repeated_read_prepare,
	.examine = repeated_read_examine,
	.describe = repeated_read_describe,
};
