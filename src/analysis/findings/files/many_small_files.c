#include "analysis/findings/files/rule.h"
#include "base/units.h"

/* Interpreters and compilers read hundreds as they start. */
#define FEWEST_FILES 1000
#define FEWEST_OFTEN_READ_FILES 200
#define MANY_OPENS 5000
#define SMALL_FILE_BYTES (64 * KIB)
#define MOST_CALLS_PER_OPEN 20
/* A file that is opened more often than this is left to reopen-loop. */
#define MOST_OPENS 50

static bool is_small_file(const struct used_file *file)
{
	const struct usage *total = &file->total;
	const struct span *ranges = total->ranges;
	double end = fmax(ranges[OPERATION_READ].to, ranges[OPERATION_WRITE].to);

	return end > 0 && fmax(end, total->size.to) <= SMALL_FILE_BYTES;
}

/* In one large file, the same data would need no opens, and only its share of large requests. */
static void many_small_files_examine(struct used_file *file, struct io_cost *cost)
{
	double unseen = file->is_folded ? usage_calls(&file->total, OPERATION_OPEN) - 1.0 : 0;

	if (!is_small_file(file))
		return;
	array_each (access, &file->accesses) {
		struct io_load *left = access->unattributed;
		double opens = left[OPERATION_OPEN].calls;

		/* A shell opens the file that its child writes, and another may remove it. */
		if ((opens > MOST_OPENS && !file->is_folded) ||
		    left[OPERATION_READ].calls + left[OPERATION_WRITE].calls >
			    MOST_CALLS_PER_OPEN * fmax(opens, 1))
			continue;
		io_cost_add(cost, access,
			    (struct io_loss){.calls = opens,
					     .lost_s = access_take_opens(access, fmax(opens, 1)),
					     .operations = TRANSFER_OPERATIONS |
							   1U << OPERATION_OPEN |
							   1U << OPERATION_CLOSE});
		for (int direction = 0; direction < DIRECTIONS; direction++)
			io_cost_attribute_overhead(cost, access, direction, PATTERN_ANY);
	}
	if (cost->current.name)
		cost->files += fmax(unseen, 0);
}

static bool many_small_files_describe(const struct io_cost *cost, struct fingerprint_finding *out)
{
	free(out->place);
	out->place = io_cost_short_path(cost, cost->worst_directories.items->name);
	text_list_free(&out->paths);
	out->paths = io_cost_list_paths(cost, &cost->worst_directories);
	out->summary = alloc_printf("The job opened %s small files, mostly in %s.",
				    COUNT_TEXT(cost->files), out->place);
	out->advice = alloc_string("Keep the data in a few large files (HDF5, SQLite, tar).");
	return cost->files >= FEWEST_FILES ||
	       (cost->files >= FEWEST_OFTEN_READ_FILES && cost->most_calls >= MANY_OPENS);
}

const struct file_rule many_small_files_rule = {
	.id = "many-small-files",
	.examine = many_small_files_examine,
	.describe = many_small_files_describe,
};
