#include "deploy/stability.h"

#include "analysis/analysis.h"
#include "store/folder.h"
#include "store/job_profiles.h"

#define MEMORY_GROWTH 1.05
#define CORES_CHANGE 0.15

/* The last that is no later, or NULL. */
static const struct use_so_far *use_at(const use_list *uses, double wall_s)
{
	const struct use_so_far *found = NULL;

	array_each (use, uses)
		found = use->wall_s <= wall_s ? use : found;
	return found;
}

static double cores_between(const struct use_so_far *from, const struct use_so_far *to)
{
	return (to->cpu_s - from->cpu_s) / (to->wall_s - from->wall_s);
}

bool stability_holds(const use_list *uses, double window_s)
{
	const struct use_so_far *last = use_at(uses, INFINITY);
	const struct use_so_far *middle = last ? use_at(uses, last->wall_s - window_s / 2) : NULL;
	const struct use_so_far *first =
		middle ? use_at(uses, middle->wall_s - window_s / 2) : NULL;

	if (!first)
		return false;

	double before = cores_between(first, middle), after = cores_between(middle, last);

	return last->peak_bytes <= MEMORY_GROWTH * first->peak_bytes &&
	       fabs(after - before) <= CORES_CHANGE * fmax(before, 1);
}

json_t *stability_look(const struct run_folder *run, use_list *uses)
{
	AUTO_FREE char *folder = alloc_printf("%s/profiles", run->path);
	AUTO_TEXT_LIST text_list paths = {0};
	CLEANUP(merged_profile_free) struct merged_profile whole = {0};
	struct error unheeded;

	if (!folder_find_runs(folder, &paths, &unheeded) || !paths.count ||
	    !job_profiles_resolve(paths.items, paths.count, NULL, &whole, &unheeded))
		return NULL;

	json_t *fingerprint = legacy_analysis_load_at_site(whole.path, &unheeded);
	struct use_so_far use = {json_number_at(fingerprint, "wall_s"), legacy_cpu_s(fingerprint),
				 json_number_at(fingerprint, "memory.peak_bytes")};

	if (use.wall_s > (uses->count ? uses->items[uses->count - 1].wall_s : 0))
		array_push(uses, use);
	return fingerprint;
}
