#include "analysis/findings/files/rule.h"
#include "base/units.h"

#define FEWEST_CALLS 900
#define FEWEST_OFFSETS 64
#define LEAST_SCATTERED 0.25
/* A larger request streams, wherever it starts. */
#define LARGEST_REQUEST_BYTES (256 * KIB)

static bool is_random(const struct used_file *file, const struct file_access *access, int direction,
		      struct io_load scattered)
{
	const struct usage *usage = &access->usage;
	double size = ratio(scattered.bytes, scattered.calls);
	/* Processes that append to one log skip each other's lines. */
	bool shares_log = direction == OPERATION_WRITE && size < BLOCK_BYTES &&
			  (usage->shared_opens || usage->stream_calls) &&
			  usage_calls(&file->total, direction) > usage_calls(usage, direction);

	return scattered.calls >=
		       fmax(FEWEST_OFFSETS, LEAST_SCATTERED * usage_calls(usage, direction)) &&
	       size <= LARGEST_REQUEST_BYTES && !shares_log &&
	       span_length(usage->ranges[direction]) >= FEWEST_OFFSETS * size;
}

/* Scattered requests cannot be read ahead or merged, so each pays the fixed cost in full. */
static void random_io_examine(struct used_file *file, struct io_cost *cost)
{
	array_each (access, &file->accesses) {
		for (int direction = 0; direction < DIRECTIONS; direction++) {
			struct io_load scattered =
				access_unattributed(access, direction, PATTERN_RANDOM);

			if (is_random(file, access, direction, scattered))
				io_cost_attribute(cost, access, direction, scattered,
						  load_overhead_s(scattered));
		}
	}
}

static bool random_io_describe(const struct io_cost *cost, struct fingerprint_finding *out)
{
	out->summary = alloc_printf(
		"%s requests of %s went to random offsets in %s.", COUNT_TEXT(cost->total.calls),
		BYTES_TEXT(ratio(cost->total.bytes, cost->total.calls)), cost->place);
	out->advice =
		alloc_string("Access the data sequentially in large blocks, or keep it in memory.");
	return io_cost_is_beyond_start_up(cost, FEWEST_CALLS);
}

const struct file_rule random_io_rule = {
	.id = "random-io",
	.examine = random_io_examine,
	.describe = random_io_describe,
};
