/* Whether the working folder moves to a node's own storage. */
#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "deploy/choices/parts.h"
#include "deploy/files/job_file.h"
#include "host/runtimes/table.h"

#define SMALL_FILE_FINDINGS                                                                        \
	NAME_LIST("many-small-files", "metadata-storm", "reopen-loop", "sync-storm", "small-io",   \
		  "random-io")
#define LEAST_COST_SHARE 0.05
#define MOST_MEMORY_SHARE 0.25

static const json_t *storage_of_class(const struct plan *plan, const char *class)
{
	each_item (storage, json_at(plan->partition, "storage"))
		if (!strcasecmp(json_text_at(storage, "class"), class))
			return storage;
	return NULL;
}

static bool is_of_node(const char *class)
{
	return !strcasecmp(class, "local") || !strcasecmp(class, "memory");
}

static bool is_in_working_folder(const struct plan *plan, const char *path)
{
	return text_path_is_within(path, CONTAINER_WORK) ||
	       text_path_is_within(path, plan->job->folder);
}

static double small_files_s(const struct plan *plan)
{
	double cost_s = 0;

	each_item (finding, json_at(plan->base->fingerprint, "findings")) {
		const char *path = json_string_value(json_array_get(json_at(finding, "paths"), 0));

		if (text_is_in(json_text_at(finding, "id"), SMALL_FILE_FINDINGS) &&
		    is_in_working_folder(plan, path ?: ""))
			cost_s += fmax(json_number_at(finding, "cost_s"), 0);
	}
	return cost_s;
}

/* Once it has run both ways, the times decide, with the copying in them. */
static const struct earlier_run *quicker_way(const struct plan *plan)
{
	const struct earlier_run *ways[2] = {0};

	array_each (past, &plan->history->runs) {
		const struct earlier_run **way = &ways[!!json_at(past->run.record, "storage")];

		if (past->is_whole && !strcmp(past->partition, plan->base->partition) &&
		    past->ranks == plan->base->ranks &&
		    (!*way || past->run.elapsed_s < (*way)->run.elapsed_s))
			*way = past;
	}
	return !ways[1] ? NULL : ways[!ways[0] || ways[1]->run.elapsed_s <= ways[0]->run.elapsed_s];
}

static const json_t *node_storage(const struct plan *plan)
{
	const json_t *seen = plan->base->fingerprint;
	double bytes =
		json_number_at(seen, "io.write_bytes") + json_number_at(seen, "io.read_bytes");

	return storage_of_class(plan, "local")
		       ?: plan->base->is_whole &&
				  bytes < MOST_MEMORY_SHARE * plan->target->memory.bytes
			  ? storage_of_class(plan, "memory")
			  : NULL;
}

static void learn_storage(struct plan *plan)
{
	const struct earlier_run *quicker = quicker_way(plan);
	const char *class = quicker ? json_text_at(quicker->run.record, "storage") : NULL;
	double cost_s = small_files_s(plan);
	const char *hindrance = !job_file_has_own_folder(plan->job->root)
					? "the job lists no inputs, or names its directory"
				: plan->layout.nodes > 1 ? "its nodes may need each other's files"
							 : NULL;

	if (quicker && !hindrance) {
		plan->storage = class ? storage_of_class(plan, class) : NULL;
		plan_explain(plan, "Storage", "%s, as in %s, the quickest run",
			     class ?: "the run's folder", quicker->name);
	} else if (cost_s >= LEAST_COST_SHARE * plan->base->wall_s) {
		plan->storage = hindrance ? NULL : node_storage(plan);
		if (plan->storage)
			plan_explain(plan, "Storage",
				     "%s, since small files and requests cost %s %s",
				     json_text_at(plan->storage, "class"), plan->base->name,
				     SECONDS_TEXT(cost_s));
		else
			plan_explain(plan, "Storage",
				     "unchanged, though small files and requests cost %s %s: %s",
				     plan->base->name, SECONDS_TEXT(cost_s),
				     hindrance ?: "the site has no local storage");
	}
}

void choose_storage(struct plan *plan)
{
	const char *class = json_text_at(plan->job->root, "resources.storage");

	if (!class && plan->base)
		learn_storage(plan);
	if (!class || !strcasecmp(class, "none"))
		return;
	if (!storage_of_class(plan, class))
		plan_note(plan->lacks,
			  "%s has no storage of class %s, so the files stay where they are",
			  plan->target->name, class);
	else if (!job_file_has_own_folder(plan->job->root))
		plan_note(plan->warnings,
			  "the job lists no inputs, or names its directory, so it cannot move to "
			  "%s storage",
			  class);
	else if (plan->layout.nodes > 1 && is_of_node(class))
		plan_note(plan->warnings,
			  "the job has several nodes, so it cannot move to one node's %s storage",
			  class);
	else
		plan->storage = storage_of_class(plan, class);
	if (plan->storage)
		plan_explain(plan, "Storage", "%s, as stated", class);
}
