#include "analysis/findings/files/rule.h"
#include "base/units.h"

#define FEWEST_CALLS 500
#define FEWEST_CALLS_PER_FILE 16
#define LEAST_UNALIGNED 0.7
/* In a larger request one more block is lost among the rest. */
#define LARGEST_REQUEST_BYTES (256 * KIB)

/* Random requests are left to random-io, unless they forced the kernel to read blocks. */
static bool is_misaligned(const struct used_file *file, const struct file_access *access,
			  int direction, struct io_load unaligned, bool has_fetched)
{
	const struct transfers *moved = &access->usage.moved[direction];
	double calls = moved->with[PATTERN_ANY].calls;

	if (unaligned.calls < fmax(FEWEST_CALLS_PER_FILE, LEAST_UNALIGNED * calls))
		return false;
	return has_fetched ||
	       (unaligned.bytes <= unaligned.calls * LARGEST_REQUEST_BYTES &&
		(direction == OPERATION_WRITE || access_is_unbuffered(file, access)) &&
		fmin(moved->with[PATTERN_RANDOM].calls, moved->irregular_calls) < calls / 2);
}

/* Each touches one block more than it needs. To change a part of one, the kernel must read it. */
static void misaligned_io_examine(struct used_file *file, struct io_cost *cost)
{
	array_each (access, &file->accesses) {
		for (int direction = 0; direction < DIRECTIONS; direction++) {
			struct io_load part =
				access_unattributed(access, direction, PATTERN_UNALIGNED);
			bool has_fetched = direction == OPERATION_WRITE &&
					   access->usage.moved[direction].fetched_bytes >=
						   part.calls * BLOCK_BYTES / 4;

			if (!is_misaligned(file, access, direction, part, has_fetched))
				continue;

			double extra = ratio(BLOCK_BYTES, BLOCK_BYTES + part.bytes / part.calls);
			/* The fixed cost of a request stays, and no byte is copied twice. */
			double per_block_s = load_s(part) - load_overhead_s(part);
			double lost_s = (per_block_s -
					 fmin(part.bytes / CACHE_BYTES_PER_S, per_block_s / 2)) *
					extra;

			if (has_fetched) {
				lost_s = part.waiting_s + part.running_s * extra;
			} else if (!access_is_unbuffered(file, access)) {
				/* The page cache merges these, and aligned ones are no quicker. */
				continue;
			}
			io_cost_attribute(cost, access, direction, part, lost_s);
		}
	}
}

static bool misaligned_io_describe(const struct io_cost *cost, struct fingerprint_finding *out)
{
	out->summary = alloc_printf("%s requests to %s were not aligned to 4 KiB blocks.",
				    COUNT_TEXT(cost->total.calls), cost->place);
	out->advice = alloc_string(
		"Pad headers and records to multiples of 4 KiB (in HDF5, H5Pset_alignment).");
	return io_cost_is_beyond_start_up(cost, FEWEST_CALLS);
}

const struct file_rule misaligned_io_rule = {
	.id = "misaligned-io",
	.examine = misaligned_io_examine,
	.describe = misaligned_io_describe,
};
