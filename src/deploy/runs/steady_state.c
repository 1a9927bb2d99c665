#include "deploy/runs/steady_state.h"

#include "analysis/analysis.h"
#include "store/folder.h"
#include "store/job_profiles.h"

#define MEMORY_GROWTH 1.05
#define CORES_CHANGE 0.15

/* The last sample at or before that time, or NULL. */
static const struct usage_sample *sample_at(const usage_sample_list *samples, double wall_s)
{
	const struct usage_sample *found = NULL;

	array_each (sample, samples)
		found = sample->wall_s <= wall_s ? sample : found;
	return found;
}

static double cores_between(const struct usage_sample *from, const struct usage_sample *to)
{
	return (to->cpu_s - from->cpu_s) / (to->wall_s - from->wall_s);
}

bool steady_state_is_reached(const usage_sample_list *samples, double window_s)
{
	const struct usage_sample *last = sample_at(samples, INFINITY);
	const struct usage_sample *middle =
		last ? sample_at(samples, last->wall_s - window_s / 2) : NULL;
	const struct usage_sample *first =
		middle ? sample_at(samples, middle->wall_s - window_s / 2) : NULL;

	if (!first)
		return false;

	double before = cores_between(first, middle), after = cores_between(middle, last);

	return last->peak_bytes <= MEMORY_GROWTH * first->peak_bytes &&
	       fabs(after - before) <= CORES_CHANGE * fmax(before, 1);
}

struct fingerprint *steady_state_sample(const struct run_folder *run, usage_sample_list *samples)
{
	AUTO_FREE char *folder = alloc_printf("%s/profiles", run->path);
	AUTO_TEXT_LIST text_list paths = {0};
	CLEANUP(merged_profile_free) struct merged_profile whole = {0};
	struct error ignored;

	if (!folder_find_runs(folder, &paths, &ignored) || !paths.count ||
	    !job_profiles_resolve(paths.items, paths.count, NULL, &whole, &ignored))
		return NULL;

	struct fingerprint *fingerprint = analysis_load_default(whole.path, &ignored);

	if (!fingerprint)
		return NULL;

	struct usage_sample sample = {fingerprint->wall_s, fingerprint_cpu_s(fingerprint),
				      fingerprint->memory.peak_bytes};

	if (sample.wall_s > (samples->count ? samples->items[samples->count - 1].wall_s : 0))
		array_push(samples, sample);
	return fingerprint;
}
