#include "analysis/findings/losses.h"

#include <sys/param.h>

#include "analysis/code/tally.h"
#include "analysis/code/user_code.h"
#include "analysis/findings/sampled_time.h"

struct losses losses_new(const struct diagnosis *job)
{
	return (struct losses){
		.job = job, .by_path = alloc_zeroed(job->code->tree.paths.count, sizeof(double))};
}

void losses_free(struct losses *losses)
{
	free(losses->by_path);
}

static void add(struct losses *losses, int32_t path, int bin, double time_s)
{
	losses->by_path[path] += time_s;
	losses->by_bin[bin] += time_s;
	losses->total_s += time_s;
}

void losses_add_sample(struct losses *losses, const struct profile_stack_sample *sample)
{
	const struct diagnosis *job = losses->job;

	add(losses, sample_path(job, sample), sample_bin(job, sample), sample_cpu_s(job, sample));
}

void losses_add_addresses(struct losses *losses, const bool *is_marked)
{
	const struct diagnosis *job = losses->job;
	const struct call_tree *stored = &job->profile->call_tree;
	const struct code_paths *tree = &job->code->tree;
	AUTO_FREE int32_t *frames = alloc_zeroed(stored->locations.count + 1, sizeof(*frames));
	TALLY(all, tree->frames.count);
	TALLY(marked, tree->frames.count);

	for (size_t i = 0; i < stored->nodes.count; i++)
		if (stored->nodes.items[i].location)
			frames[stored->nodes.items[i].location] =
				tree->paths.items[tree->path_of_node[i + 1]].frame;
	for (size_t i = 0; i < job->addresses->count; i++) {
		int32_t frame = frames[job->addresses->items[i].row->location];

		all.seconds[frame]++;
		marked.seconds[frame] += is_marked[i];
	}
	array_each (time, &job->code->times) {
		int32_t frame = tree->paths.items[time->path].frame;

		if (frame && marked.seconds[frame] && time->work != WORK_UNSEEN &&
		    time->work != WORK_SPIN)
			add(losses, time->path, time->bin,
			    time->seconds * marked.seconds[frame] / all.seconds[frame]);
	}
}

double losses_wall_s(const struct losses *losses)
{
	const struct profile *profile = losses->job->profile;
	double wall_s = 0;

	for (int bin = 0; bin < profile->bins; bin++) {
		const struct bin_budget *spent = &losses->job->budget->bins[bin];
		/* With less to run, a thread also queues less for a CPU. */
		double busy_s = fmin(spent->working_s + spent->budget.seconds[PART_CPU_WAIT],
				     bin_width_s(profile, bin));

		if (spent->working_s > 0)
			wall_s += losses->by_bin[bin] * busy_s / spent->working_s;
	}
	return wall_s;
}

static int32_t place_of(const struct code_paths *tree, int32_t path)
{
	return user_frame_of(tree, path) ?: tree->paths.items[path].frame;
}

int32_t losses_worst_path(const struct losses *losses)
{
	const struct code_paths *tree = &losses->job->code->tree;
	TALLY(places, tree->frames.count);
	int32_t worst = 0;

	for (size_t path = 1; path < tree->paths.count; path++)
		if (losses->by_path[path])
			places.seconds[place_of(tree, path)] += losses->by_path[path];

	int frame = tally_take_largest(&places).id;

	for (size_t path = 1; path < tree->paths.count; path++)
		if (losses->by_path[path] > (worst ? losses->by_path[worst] : 0) &&
		    place_of(tree, path) == frame)
			worst = path;
	return worst;
}
