#include <errno.h>

#include "analysis/findings/files/rule.h"
#include "base/units.h"

/* The loader and interpreters miss hundreds of times as a program starts. */
#define FEWEST_CALLS 1000

static void failed_lookups_examine(struct used_file *file, struct io_cost *cost)
{
	array_each (failure, &file->failures) {
		if (failure->use->error != ENOENT && failure->use->error != ENOTDIR)
			continue;
		for (int operation = DIRECTIONS; operation < OPERATION_COUNT; operation++)
			io_cost_attribute(cost, failure, operation,
					  failure->unattributed[operation],
					  load_s(failure->unattributed[operation]));
	}
}

static bool failed_lookups_describe(const struct io_cost *cost, struct fingerprint_finding *out)
{
	out->summary = alloc_printf("%s lookups of %s failed with no such file.",
				    COUNT_TEXT(cost->total.calls), cost->place);
	out->advice = alloc_string("Check for missing files less often, or shorten the search path "
				   "(such as PYTHONPATH).");
	return io_cost_is_beyond_start_up(cost, FEWEST_CALLS);
}

const struct file_rule failed_lookups_rule = {
	.id = "failed-lookups",
	.examine = failed_lookups_examine,
	.describe = failed_lookups_describe,
};
