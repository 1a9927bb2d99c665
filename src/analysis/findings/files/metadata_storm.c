#include "analysis/findings/files/rule.h"
#include "base/units.h"

#define FEWEST_CALLS 2000
/* Listing a large directory takes a call or two for each name. */
#define FEWEST_LISTING_CALLS 5000
#define MOST_CALLS_PER_LISTED_FILE 2
#define MOST_SEEKS_PER_REQUEST 4

/* Calls that move no data, beyond those that it takes to open a file for its data. */
static void metadata_storm_examine(struct used_file *file, struct io_cost *cost)
{
	array_each (access, &file->accesses) {
		const struct usage *usage = &access->usage;

		if (usage_calls(usage, OPERATION_READ) || usage_calls(usage, OPERATION_WRITE) ||
		    usage->minor_faults || usage->major_faults)
			access_take_opens(access, access->unattributed[OPERATION_OPEN].calls);

		/* A few seeks are part of each request or opening. */
		bool has_excess_seeks =
			usage_calls(usage, OPERATION_SEEK) >
			MOST_SEEKS_PER_REQUEST * (1 + usage_calls(usage, OPERATION_OPEN) +
						  usage_calls(usage, OPERATION_READ) +
						  usage_calls(usage, OPERATION_WRITE));

		for (int operation = DIRECTIONS; operation < OPERATION_COUNT; operation++)
			if ((operation != OPERATION_SEEK || has_excess_seeks) &&
			    operation != OPERATION_SYNC)
				io_cost_attribute(cost, access, operation,
						  access->unattributed[operation],
						  load_s(access->unattributed[operation]));
	}
}

static bool metadata_storm_describe(const struct io_cost *cost, struct fingerprint_finding *out)
{
	bool is_one_listing = cost->total.calls <= MOST_CALLS_PER_LISTED_FILE * cost->files;

	out->summary = alloc_printf("The job made %s metadata calls (such as stat) on %s.",
				    COUNT_TEXT(cost->total.calls), cost->place);
	out->advice = alloc_string("Cache the results, and create and delete fewer files.");
	return io_cost_is_beyond_start_up(cost,
					  is_one_listing ? FEWEST_LISTING_CALLS : FEWEST_CALLS);
}

const struct file_rule metadata_storm_rule = {
	.id = "metadata-storm",
	.examine = metadata_storm_examine,
	.describe = metadata_storm_describe,
};
