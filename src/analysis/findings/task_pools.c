#include "analysis/findings/task_pools.h"

#include "analysis/facts/queries.h"
#include "base/clock.h"
#include "base/text.h"

static const struct pool_runtime pools[] = {
	{NAME_LIST("rayon_core::", "rayon::"), "RAYON_NUM_THREADS",
	 "ThreadPoolBuilder::num_threads"},
	{NAME_LIST("runtime.goexit", "runtime.mcall", "runtime.main", "runtime.systemstack"),
	 "GOMAXPROCS", "runtime.GOMAXPROCS"},
	{NAME_LIST("tbb::"), NULL, "tbb::global_control"},
};

/* By path: whether one of its functions has such a name. */
static bool *find_paths(const struct code_paths *tree, const char *const prefixes[])
{
	AUTO_FREE bool *matches = alloc_zeroed(tree->functions.count + 1, sizeof(bool));
	bool *is_inside = alloc_zeroed(tree->paths.count + 1, sizeof(bool));

	for (size_t id = 1; id < tree->functions.count; id++)
		matches[id] = text_starts_with_any(tree->functions.items[id].name, prefixes);
	for (size_t id = 1; id < tree->paths.count; id++)
		is_inside[id] = is_inside[tree->paths.items[id].parent] ||
				matches[path_frame(tree, id)->function];
	return is_inside;
}

const struct pool_runtime *task_pool_of(const struct diagnosis *job, int64_t process)
{
	for (const struct pool_runtime *pool = pools; pool < pools + COUNT_OF(pools); pool++) {
		AUTO_FREE bool *is_inside = find_paths(&job->code->tree, pool->prefixes);
		double excess_s = 0;

		array_each (sample, &job->profile->call_tree.samples)
			if (sample->state == TIME_SAMPLED &&
			    process_of(job->profile, sample->thread)->id == process)
				excess_s += seconds(sample->ns) *
					    (is_inside[job->code->tree.path_of_node[sample->node]]
						     ? 1
						     : -1);
		if (excess_s > 0)
			return pool;
	}
	return NULL;
}

void task_pools_add_searching(const struct diagnosis *job, double *by_bin_s)
{
	AUTO_FREE bool *is_inside =
		find_paths(&job->code->tree, NAME_LIST("runtime.gosched_m", "runtime.findRunnable",
						       "runtime.findrunnable"));

	array_each (time, &job->code->times)
		if (is_inside[time->path] && time->part == PART_COMPUTE)
			by_bin_s[time->bin] += time->seconds;
}
