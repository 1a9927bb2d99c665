#include "analysis/findings/files/rule.h"
#include "base/units.h"

#define FEWEST_CALLS 1000
/* C's stdio writes one block at a time, which is worth fixing only at a larger scale. */
#define FEWEST_BLOCK_CALLS 4000
/* Headers and the ends of files are small in any program. */
#define FEWEST_CALLS_PER_FILE 16
#define SMALL_DIRECT_BYTES (32 * KIB)

static bool are_whole_blocks(double bytes, double calls)
{
	return bytes >= 0.75 * BLOCK_BYTES * calls;
}

/* A filter such as head or sort has no buffer that its user could enlarge. */
static bool is_brief_filter(const struct file_access *access, struct io_load small)
{
	return access_is_inherited_stream(access) && are_whole_blocks(small.bytes, small.calls) &&
	       load_s(small) < SIGNIFICANT_S;
}

/* Where each request goes to storage, larger ones are too small as well. */
static struct io_load small_requests(const struct file_access *access, int direction)
{
	struct io_load all = access->unattributed[direction];

	if (access->usage.direct_calls && all.bytes <= all.calls * SMALL_DIRECT_BYTES)
		return all;
	return access_unattributed(access, direction, PATTERN_SMALL);
}

static void small_io_prepare(struct io_cost *cost)
{
	cost->is_about_small_requests = true;
}

/* Each request pays a fixed cost, so many small ones waste most of their time on it. */
static void small_io_examine(struct used_file *file, struct io_cost *cost)
{
	array_each (access, &file->accesses) {
		for (int direction = 0; direction < DIRECTIONS; direction++) {
			struct io_load small = small_requests(access, direction);

			/* What other rules leave may be just the empty reads at the file's end. */
			if (small.calls < FEWEST_CALLS_PER_FILE || small.bytes < small.calls / 2 ||
			    is_brief_filter(access, small))
				continue;
			/* The kernel merges these, so large ones would wait as long. */
			if (!access_is_unbuffered(file, access))
				small.waiting_s = 0;
			io_cost_attribute(cost, access, direction, small, load_overhead_s(small));
		}
	}
}

static bool small_io_describe(const struct io_cost *cost, struct fingerprint_finding *out)
{
	double size = ratio(cost->total.bytes, cost->total.calls);

	out->summary = alloc_printf("%s requests to %s moved only %s on average.",
				    COUNT_TEXT(cost->total.calls), cost->place, BYTES_TEXT(size));
	out->advice =
		alloc_string("Use a buffer of 1 MiB for reads and writes, and flush it rarely.");
	if (!are_whole_blocks(cost->total.bytes, cost->total.calls))
		return io_cost_is_beyond_start_up(cost, FEWEST_CALLS);
	return io_cost_is_beyond_start_up(cost, FEWEST_BLOCK_CALLS) &&
	       out->cost_s >= NOTABLE_SHARE * cost->application_s;
}

const struct file_rule small_io_rule = {
	.id = "small-io",
	.prepare = small_io_prepare,
	.examine = small_io_examine,
	.describe = small_io_describe,
};
