#include "analysis/findings/files/rule.h"
#include "base/units.h"

#define FEWEST_OPENS 500
#define FEWEST_OPENS_PER_FILE 50
/* If more is done after each open, the cost of opening does not matter. */
#define MOST_CALLS_PER_OPEN 8
#define MOST_BYTES_PER_OPEN (256 * KIB)

/* A file that stayed open would also keep its buffer, so the small requests go with the loop. */
static void reopen_loop_examine(struct used_file *file, struct io_cost *cost)
{
	if (file->is_directory || file->is_folded || file->is_nameless)
		return;
	array_each (access, &file->accesses) {
		const struct io_load *reads = &access->unattributed[OPERATION_READ];
		const struct io_load *writes = &access->unattributed[OPERATION_WRITE];
		/* After a removal or a rename, the name is another file's. */
		double again = access->unattributed[OPERATION_OPEN].calls - 1 -
			       usage_calls(&file->total, OPERATION_UNLINK) -
			       usage_calls(&file->total, OPERATION_RENAME);

		if (again < FEWEST_OPENS_PER_FILE ||
		    reads->calls + writes->calls > again * MOST_CALLS_PER_OPEN ||
		    reads->bytes + writes->bytes > again * MOST_BYTES_PER_OPEN)
			continue;
		io_cost_add(cost, access,
			    (struct io_loss){.calls = again + 1,
					     .lost_s = access_take_opens(access, again),
					     .operations =
						     1U << OPERATION_OPEN | 1U << OPERATION_CLOSE});
		for (int direction = 0; direction < DIRECTIONS; direction++)
			io_cost_attribute_overhead(cost, access, direction, PATTERN_SMALL);
	}
}

static bool reopen_loop_describe(const struct io_cost *cost, struct fingerprint_finding *out)
{
	out->summary = alloc_printf("The job opened %s %s times.", cost->place,
				    COUNT_TEXT(cost->total.calls));
	out->advice = alloc_string("Open each file once, before the loop, and keep it open.");
	return io_cost_is_beyond_start_up(cost, FEWEST_OPENS);
}

const struct file_rule reopen_loop_rule = {
	.id = "reopen-loop",
	.examine = reopen_loop_examine,
	.describe = reopen_loop_describe,
};
