#include "analysis/findings/culprits.h"

#include "analysis/code/tally.h"

/* Of the first one's time. */
#define LEAST_SHARE 0.2
#define MOST_CULPRITS 5

void culprits_add(struct fingerprint_finding *finding, const struct code_profile *code,
		  time_weight *weigh, const void *context)
{
	const struct code_paths *tree = &code->tree;
	TALLY(tally, tree->functions.count);
	double least_s = 0;

	array_each (time, &code->times)
		tally.seconds[path_frame(tree, path_in_application(tree, time->path))->function] +=
			weigh(time, context) * time->seconds;
	for (int i = 0; i < MOST_CULPRITS; i++) {
		struct tally_entry next = tally_take_largest(&tally);

		if (next.seconds <= least_s)
			break;
		least_s = least_s ?: LEAST_SHARE * next.seconds;
		if (tree->functions.items[next.id].is_named)
			finding_add_function(finding, tree->functions.items[next.id].name);
	}
}
