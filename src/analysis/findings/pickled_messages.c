#include "analysis/code/tally.h"
#include "analysis/findings/finding.h"
#include "analysis/findings/sampled_time.h"
#include "base/text.h"
#include "base/units.h"

#define LEAST_SHARE 0.12

/* Each pickled message is a new object, whose pages are mapped as it arrives and given back later.
 */
static double allocating_s(const struct diagnosis *job, int32_t frame)
{
	const struct code_path *paths = job->code->tree.paths.items;
	double sum_s = 0;

	array_each (sample, &job->profile->call_tree.samples)
		if (sample_is_running(job, sample) &&
		    sample_activity(job, sample) != ACTIVITY_PICKLING &&
		    (sample->call == CALL_FAULT || sample->call == CALL_OTHER) &&
		    paths[paths[sample_path(job, sample)].owner].frame == frame)
			sum_s += sample_wall_s(job, sample);
	return sum_s;
}

static bool pickled_messages_detect(const struct diagnosis *job, struct fingerprint_finding *out)
{
	const struct code_paths *tree = &job->code->tree;
	double application_s = fingerprint_application_s(job->fingerprint);
	TALLY(paths, tree->paths.count);

	out->cost_s = 0;
	array_each (sample, &job->profile->call_tree.samples) {
		if (!sample_is_running(job, sample) ||
		    sample_activity(job, sample) != ACTIVITY_PICKLING)
			continue;
		paths.seconds[sample_path(job, sample)] += sample_wall_s(job, sample);
		out->cost_s += sample_wall_s(job, sample);
	}
	if (!(out->cost_s >= LEAST_SHARE * application_s))
		return false;

	int32_t frame = busiest_users_line(tree, paths.seconds).frame;
	AUTO_FREE char *place = frame ? finding_frame(out, tree, frame) : NULL;

	out->summary =
		alloc_printf("mpi4py spent %s of the run pickling and unpickling messages%s%s.",
			     SHARE_TEXT(fmin(out->cost_s / application_s, 1)),
			     place ? ", most of all for " : "", place ?: "");
	out->cost_s += frame ? allocating_s(job, frame) : 0;
	out->advice = alloc_string("Keep the data in NumPy arrays, and use the capitalised calls, "
				   "such as Send, Bcast and "
				   "Allgather, which pass the buffer as it is.");
	return true;
}

const struct finding_rule pickled_messages_rule = {
	.id = "pickled-messages",
	.detect = pickled_messages_detect,
	.explains = NAME_LIST("mpi-overhead", "page-faults"),
};
