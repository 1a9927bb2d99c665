#include "control/scale/settings.h"

#include <string.h>
#include <unistd.h>

#include "control/scale/providers/provider.h"
#include "control/scale/queues/queue_kind.h"

#define USUAL_COMMAND_S 60
#define USUAL_INTERVAL_S 10
#define USUAL_STARTUP_S 30
#define USUAL_START_TIMEOUT_S 3600
#define SHORTEST_INTERVAL_S 0.1

const struct value_rule scale_rules[] = {
	{"", VALUE_SECTION, NULL},
	{"queue", VALUE_SECTION, "type"},
	{"queue.type", VALUE_CHOICE, "work_queue slurm"},
	{"queue.address", VALUE_LINE, NULL},
	{"queue.partition", VALUE_TOKEN, NULL},
	{"queue.nodes", VALUE_TOKEN, NULL},
	{"queue.options", VALUE_WORDS, NULL},
	{"provider", VALUE_SECTION, "type"},
	{"provider.type", VALUE_CHOICE, "local slurm kubernetes commands"},
	{"provider.wrapper", VALUE_WORDS, NULL},
	{"provider.options", VALUE_WORDS, NULL},
	{"provider.image", VALUE_LINE, NULL},
	{"provider.start", VALUE_TEXT, NULL},
	{"provider.stop", VALUE_TEXT, NULL},
	{"worker", VALUE_SECTION, "cores"},
	{"worker.cores", VALUE_COUNT, NULL},
	{"worker.memory", VALUE_BYTES, NULL},
	{"capacity", VALUE_SECTION, "cores"},
	{"capacity.cores", VALUE_NUMBER, NULL},
	{"capacity.memory", VALUE_BYTES, NULL},
	{"min_workers", VALUE_NUMBER, NULL},
	{"max_workers", VALUE_COUNT, NULL},
	{"profiles", VALUE_LINE, NULL},
	{"interval", VALUE_INTERVAL, NULL},
	{"command_timeout", VALUE_INTERVAL, NULL},
	{"startup", VALUE_INTERVAL, NULL},
	{"start_timeout", VALUE_INTERVAL, NULL},
	{0},
};

static bool has_keys(const struct pool_settings *settings, const json_t *section,
		     const char *const keys[], struct error *error)
{
	for (; keys && *keys; keys++) {
		if (json_at(section, *keys))
			continue;
		document_refuse(&settings->document, section, error, "`%s` is missing", *keys);
		return error_remedy(error, "Add it. See `whorl scale --help`.");
	}
	return true;
}

static void read_figures(struct pool_settings *settings)
{
	const json_t *root = settings->document.root;
	bool is_here = settings->provider_kind == &local_provider;

	settings->bounds = (struct pool_bounds){
		{either(json_number_at(root, "worker.cores"), 1),
		 document_bytes(root, "worker.memory")},
		{either(json_number_at(root, "capacity.cores"),
			is_here ? sysconf(_SC_NPROCESSORS_ONLN) : NAN),
		 either(document_bytes(root, "capacity.memory"),
			is_here ? (double)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) : NAN)},
		floor(either(json_number_at(root, "min_workers"), 0)),
		json_number_at(root, "max_workers"),
	};
	settings->command_timeout_s =
		either(json_number_at(root, "command_timeout"), USUAL_COMMAND_S);
	settings->interval_s = fmax(either(json_number_at(root, "interval"), USUAL_INTERVAL_S),
				    SHORTEST_INTERVAL_S);
	settings->startup_s = either(json_number_at(root, "startup"), USUAL_STARTUP_S);
	settings->start_timeout_s =
		either(json_number_at(root, "start_timeout"), USUAL_START_TIMEOUT_S);
}

bool pool_settings_read(struct pool_settings *settings, const char *path, struct error *error)
{
	struct document *document = &settings->document;

	if (!document_read(document, path, error) ||
	    !document_check(document, scale_rules, error) ||
	    !has_keys(settings, document->root,
		      NAME_LIST("queue.type", "provider.type", "max_workers"), error))
		return false;
	settings->queue = json_at(document->root, "queue");
	settings->provider = json_at(document->root, "provider");
	settings->queue_kind = queue_kind_named(json_text_at(settings->queue, "type"));
	settings->provider_kind = provider_kind_named(json_text_at(settings->provider, "type"));
	if (json_at(document->root, "profiles"))
		settings->profiles =
			document_path(document, json_text_at(document->root, "profiles"));
	read_figures(settings);
	if (settings->bounds.fewest > settings->bounds.most) {
		document_refuse(document, json_at(document->root, "min_workers"), error,
				"min_workers is above max_workers");
		return error_remedy(error, "Correct one of them.");
	}
	return has_keys(settings, settings->queue, settings->queue_kind->needed_keys, error) &&
	       has_keys(settings, settings->provider, settings->provider_kind->needed_keys,
			error) &&
	       (!settings->queue_kind->check || settings->queue_kind->check(settings, error));
}

void pool_settings_free(struct pool_settings *settings)
{
	document_free(&settings->document);
	free(settings->profiles);
}
