#include "deploy/planner/storage.h"

#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "host/runtimes/runtime.h"

#define SMALL_FILE_FINDINGS                                                                        \
	NAME_LIST("many-small-files", "metadata-storm", "reopen-loop", "sync-storm", "small-io",   \
		  "random-io")
#define LEAST_COST_SHARE 0.05
#define MOST_MEMORY_SHARE 0.25

static const struct site_storage *storage_of_class(const struct plan_candidate *on,
						   const char *class)
{
	array_each (storage, &on->partition->storage)
		if (!strcasecmp(storage->class, class))
			return storage;
	return NULL;
}

static bool is_node_local(const char *class)
{
	return !strcasecmp(class, "local") || !strcasecmp(class, "memory");
}

static bool is_in_working_folder(const struct plan_candidate *on, const char *path)
{
	return text_path_is_within(path, CONTAINER_WORK) ||
	       text_path_is_within(path, on->job->base);
}

static double small_files_s(const struct plan_candidate *on)
{
	double cost_s = 0;

	array_each (finding, &on->baseline->fingerprint->findings) {
		const char *path = finding->paths.count ? *finding->paths.items : "";

		if (text_is_in(finding->id, SMALL_FILE_FINDINGS) && is_in_working_folder(on, path))
			cost_s += fmax(finding->cost_s, 0);
	}
	return cost_s;
}

/* Once the job has run with and without other storage, the elapsed times decide. */
static const struct earlier_run *faster_run(const struct plan_candidate *on)
{
	const struct earlier_run *ways[2] = {0};

	array_each (past, &on->request->history->runs) {
		const struct earlier_run **way = &ways[!!past->run.record.storage];

		if (past->is_complete && !strcmp(past->partition, on->baseline->partition) &&
		    past->ranks == on->baseline->ranks &&
		    (!*way || past->run.elapsed_s < (*way)->run.elapsed_s))
			*way = past;
	}
	return !ways[1] ? NULL : ways[!ways[0] || ways[1]->run.elapsed_s <= ways[0]->run.elapsed_s];
}

static const struct site_storage *node_storage(const struct plan_candidate *on)
{
	const struct fingerprint *seen = on->baseline->fingerprint;
	double bytes = seen->io.write_bytes + seen->io.read_bytes;

	return storage_of_class(on, "local")
		       ?: on->baseline->is_complete &&
				  bytes < MOST_MEMORY_SHARE * on->target->memory.bytes
			  ? storage_of_class(on, "memory")
			  : NULL;
}

static const struct site_storage *learn_storage(const struct plan_candidate *on, int nodes,
						struct plan_notes *notes)
{
	const struct earlier_run *faster = faster_run(on);
	double cost_s = small_files_s(on);
	const char *obstacle = !job_has_own_folder(on->job)
				       ? "the job has no `inputs`, or has a `directory`"
			       : nodes > 1 ? "its nodes may need each other's files"
					   : NULL;

	if (faster && !obstacle) {
		const char *class = faster->run.record.storage;

		plan_set_reason(notes, Storage, "%s, as in %s, the fastest run",
				class ?: "the run's folder", faster->name);
		return class ? storage_of_class(on, class) : NULL;
	}
	if (!(cost_s >= LEAST_COST_SHARE * on->baseline->wall_s))
		return NULL;

	const struct site_storage *storage = obstacle ? NULL : node_storage(on);

	if (storage)
		plan_set_reason(notes, Storage, "%s, since small files and requests cost %s %s",
				storage->class, on->baseline->name, SECONDS_TEXT(cost_s));
	else
		plan_set_reason(notes, Storage,
				"unchanged, although small files and requests cost %s %s: %s",
				on->baseline->name, SECONDS_TEXT(cost_s),
				obstacle ?: "the site has no local storage");
	return storage;
}

const struct site_storage *choose_storage(const struct plan_candidate *on,
					  const struct plan_layout *layout,
					  struct plan_notes *notes)
{
	const char *class = on->job->resources.storage;

	if (!class)
		return on->baseline ? learn_storage(on, layout->nodes, notes) : NULL;
	if (!strcasecmp(class, "none"))
		return NULL;
	if (!storage_of_class(on, class)) {
		text_list_printf(&notes->unmet,
				 "%s has no storage of class %s, so the files stay where they are",
				 on->target->name, class);
	} else if (!job_has_own_folder(on->job)) {
		text_list_printf(&notes->warnings,
				 "the job has no `inputs`, or has a `directory`, so it cannot move "
				 "to %s storage",
				 class);
	} else if (layout->nodes > 1 && is_node_local(class)) {
		text_list_printf(
			&notes->warnings,
			"the job has several nodes, so it cannot move to one node's %s storage",
			class);
	} else {
		plan_set_reason(notes, Storage, "%s, as requested", class);
		return storage_of_class(on, class);
	}
	return NULL;
}
