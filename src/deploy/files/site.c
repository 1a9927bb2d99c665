#include "deploy/files/site.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/tool.h"
#include "host/runtimes/table.h"
#include "survey/inventory.h"
#include "survey/sheet.h"

#define USUAL_SITE "/etc/whorl/site.yaml"
/* Those that a partition can have for itself. */
#define SETTINGS(at)                                                                               \
	{at "scheduler", VALUE_CHOICE, "slurm pbs torque lsf local"},                              \
		{at "directives", VALUE_LIST, NULL}, {at "directives[]", VALUE_LINE, NULL},        \
		{at "whorl", VALUE_LINE, NULL}, {at "checkpoint_with", VALUE_WORDS, NULL},         \
		{at "runtime", VALUE_CHOICE, LAUNCHABLE_RUNTIME_NAMES},                            \
		{at "runtime_options", VALUE_WORDS, NULL},                                         \
		{at "builder", VALUE_CHOICE, "podman docker"},                                     \
		{at "build_options", VALUE_WORDS, NULL}, {at "cache", VALUE_LINE, NULL},           \
		{at "architecture", VALUE_LINE, NULL},                                             \
		{at "microarchitecture", VALUE_TOKEN, NULL},                                       \
		{at "compiler_flags", VALUE_LINE, NULL}, {at "gpu", VALUE_LINE, NULL},             \
		{at "time_limit", VALUE_DURATION, NULL}, {at "mpi", VALUE_SECTION, "library"},     \
		{at "mpi.library", VALUE_LINE, NULL}, {at "mpi.version", VALUE_LINE, NULL},        \
		{at "mpi.launcher", VALUE_LINE, NULL}, {at "mpi.options", VALUE_WORDS, NULL},      \
		{at "mpi.dockerfile", VALUE_TEXT, NULL}, {at "storage", VALUE_LIST, NULL},         \
		{at "storage[]", VALUE_SECTION, NULL}, {at "storage[].class", VALUE_TOKEN, NULL},  \
	{                                                                                          \
		at "storage[].path", VALUE_LINE, NULL                                              \
	}

const struct value_rule site_rules[] = {
	{"", VALUE_SECTION, NULL},
	{"name", VALUE_LINE, NULL},
	SETTINGS(""),
	{"partitions", VALUE_LIST, NULL},
	{"partitions[]", VALUE_SECTION, "name"},
	{"partitions[].name", VALUE_TOKEN, NULL},
	{"partitions[].target", VALUE_LINE, NULL},
	{"partitions[].nodes", VALUE_COUNT, NULL},
	{"partitions[].cores", VALUE_COUNT, NULL},
	{"partitions[].memory", VALUE_BYTES, NULL},
	{"partitions[].gpus", VALUE_NUMBER, NULL},
	{"partitions[].price_per_hour", VALUE_NUMBER, NULL},
	{"partitions[].profiling", VALUE_FLAG, NULL},
	{"partitions[].watts", VALUE_NUMBER, NULL},
	SETTINGS("partitions[]."),
	{"snippets", VALUE_LIST, NULL},
	{"snippets[]", VALUE_SECTION, "before"},
	{"snippets[].before", VALUE_TEXT, NULL},
	{"snippets[].after", VALUE_TEXT, NULL},
	{"snippets[].partition", VALUE_LINE, NULL},
	{"snippets[].application", VALUE_LINE, NULL},
	{"snippets[].option", VALUE_LINE, NULL},
	{"snippets[].storage", VALUE_LINE, NULL},
	{"images", VALUE_LIST, NULL},
	{"images[]", VALUE_SECTION, NULL},
	{"images[].name", VALUE_LINE, NULL},
	{"images[].path", VALUE_LINE, NULL},
	{"images[].application", VALUE_LINE, NULL},
	{"images[].version", VALUE_LINE, NULL},
	{"images[].architecture", VALUE_LINE, NULL},
	{"images[].microarchitecture", VALUE_TOKEN, NULL},
	{"images[].mpi", VALUE_SECTION, "library"},
	{"images[].mpi.library", VALUE_LINE, NULL},
	{"images[].mpi.version", VALUE_LINE, NULL},
	{"images[].gpu", VALUE_LINE, NULL},
	{"images[].options", VALUE_LIST, NULL},
	{"images[].options[]", VALUE_LINE, NULL},
	{"images[].environment", VALUE_TABLE, NULL},
	{"images[].environment.*", VALUE_TEXT, NULL},
	{0},
};

#define MOST_GPUS 64

static json_t *installed_mpi(void)
{
	AUTO_FREE char *launcher = tool_find("mpirun");
	const char *name = basename(launcher ?: "");

	if (strstr(name, "hydra"))
		return json_pack("{s:s}", "library", "mpich");
	return strstr(name, "rterun") || strstr(name, "ompi")
		       ? json_pack("{s:s}", "library", "openmpi")
		       : NULL;
}

/* A temporary folder on the same file system would gain nothing. */
static json_t *own_storage(void)
{
	json_t *storage = json_array();
	struct stat here, temporary;

	if (!stat(".", &here) && !stat(getenv("TMPDIR") ?: "/tmp", &temporary) &&
	    here.st_dev != temporary.st_dev)
		json_array_append_new(storage, json_pack("{s:s, s:o}", "class", "local", "path",
							 json_text(getenv("TMPDIR") ?: "/tmp")));
	json_array_append_new(storage,
			      json_pack("{s:s, s:s}", "class", "memory", "path", "/dev/shm"));
	return storage;
}

static bool describe_this_machine(json_t *partition, json_t *sheet, struct error *error)
{
	CLEANUP(machine_free) struct machine machine = {0};
	AUTO_JSON json_t *usual =
		json_pack("{s:o*, s:o}", "mpi", installed_mpi(), "storage", own_storage());

	if (!machine_read(&machine, "", getpid(), error))
		return false;
	CLEANUP(target_free) struct target target;

	target_init(&target);
	inventory_read(&target, &machine);
	json_object_update_new(sheet, target_to_json(&target));
	json_object_set_new(sheet, "nodes", json_integer(1));
	json_object_update_missing(partition, usual);
	return true;
}

static json_t *read_sheet(const struct site *site, json_t *partition, struct error *error)
{
	CLEANUP(targets_free) struct target_list loaded = {0};
	const char *named = json_text_at(partition, "target");
	AUTO_FREE char *path = named ? document_path(&site->document, named) : NULL;
	AUTO_JSON json_t *sheet = json_pack("{s:i}", "schema", TARGET_SCHEMA);

	if (path)
		return targets_load_as_written(&loaded, path, error) ? target_to_json(loaded.items)
								     : NULL;
	if (!strcmp(json_text_at(partition, "scheduler"), "local") &&
	    !describe_this_machine(partition, sheet, error))
		return NULL;
	return TAKE(sheet);
}

static bool add_target(struct site *site, json_t *partition, struct error *error)
{
	static const char *const keys[] = {"nodes", "cores", "price_per_hour", "watts",
					   "architecture"};
	AUTO_JSON json_t *sheet = read_sheet(site, partition, error);
	double gpus = fmin(json_number_at(partition, "gpus"), MOST_GPUS);

	if (!sheet)
		return false;
	json_object_set_new(
		sheet, "name",
		json_text(json_text_at(partition, "name") ?: json_text_at(partition, "scheduler")));
	for (size_t i = 0; i < COUNT_OF(keys); i++)
		if (json_at(partition, keys[i]))
			json_object_set(sheet, keys[i], json_at(partition, keys[i]));
	if (json_at(partition, "memory"))
		sheet_set(sheet, "memory.bytes", json_count(document_bytes(partition, "memory")));
	if (json_at(partition, "gpus") && gpus != json_array_size(json_at(sheet, "gpus"))) {
		json_t *cards = json_array(), *first = json_array_get(json_at(sheet, "gpus"), 0);

		while (json_array_size(cards) < gpus)
			json_array_append_new(cards, json_incref(first) ?: json_object());
		json_object_set_new(sheet, "gpus", cards);
	}

	AUTO_FREE char *text = alloc_checked(json_dumps(sheet, 0));
	struct target target = {0};

	if (!target_parse(&target, text, site->document.path ?: "this machine", error))
		return false;
	array_push(&site->targets, target);
	return true;
}

static bool require(const struct site *site, json_t *list, const char *key, struct error *error)
{
	each_item (item, list) {
		if (json_at(item, key))
			continue;
		document_refuse(&site->document, item, error, "it lacks %s", key);
		return error_remedy(error, "Add it.");
	}
	return true;
}

static bool add_partition(struct site *site, json_t *partition, const char *scheduler,
			  struct error *error)
{
	json_t *storage = json_at(partition, "storage") ?: json_at(site->document.root, "storage");
	AUTO_JSON json_t *settings = json_copy(site->document.root);

	json_object_del(settings, "name");
	json_object_del(settings, "partitions");
	json_object_update_missing(partition, settings);
	if (!json_at(partition, "scheduler"))
		json_object_set_new(partition, "scheduler", json_string(scheduler ?: "local"));
	array_each (other, &site->targets) {
		if (strcmp(other->name, json_text_at(partition, "name")) != 0)
			continue;
		document_refuse(&site->document, partition, error,
				"another partition is named '%s' too", other->name);
		return error_remedy(error, "Keep one of them.");
	}
	json_array_append(site->partitions, partition);
	return require(site, storage, "class", error) && require(site, storage, "path", error) &&
	       add_target(site, partition, error);
}

bool site_load(struct site *site, const char *path, struct error *error)
{
	path = path ?: getenv("WHORL_SITE") ?: access(USUAL_SITE, F_OK) ? "" : USUAL_SITE;
	*site = (struct site){.partitions = json_array()};
	if (*path)
		return document_read(&site->document, path, error) &&
		       document_check(&site->document, site_rules, error);
	site->document = (struct document){.folder = alloc_string("/"), .root = json_object()};
	return true;
}

/* A cluster's partitions, MPI launcher and storage are not this machine's. Its images still serve.
 */
static void keep_to_this_machine(json_t *root)
{
	static const char *const keys[] = {"scheduler", "partitions",	     "mpi",
					   "storage",	"microarchitecture", "compiler_flags",
					   "time_limit"};

	for (size_t i = 0; i < COUNT_OF(keys); i++)
		json_object_del(root, keys[i]);
}

bool site_lay_out(struct site *site, const char *scheduler, struct error *error)
{
	if (!strcmp(scheduler ?: "", "local") &&
	    strcmp(json_text_at(site->document.root, "scheduler") ?: "local", "local") != 0)
		keep_to_this_machine(site->document.root);

	json_t *listed = json_at(site->document.root, "partitions");
	AUTO_JSON json_t *partitions =
		json_array_size(listed) ? json_incref(listed) : json_pack("[{}]");

	if (!require(site, listed, "name", error) ||
	    !require(site, json_at(site->document.root, "images"), "path", error))
		return false;
	each_item (partition, partitions)
		if (!add_partition(site, partition, scheduler, error))
			return false;
	return true;
}

void site_free(struct site *site)
{
	document_free(&site->document);
	json_decref(site->partitions);
	targets_free(&site->targets);
}
