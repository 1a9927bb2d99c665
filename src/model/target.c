#include "model/target.h"

#include <dirent.h>
#include <fnmatch.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "model/hosts.h"

#define LARGEST_TARGET_BYTES (1 << 20)
#define SMALLEST_TARGET "A target has at least \"schema\": 1 and a \"name\"."
#define NUMBER(key) json_number_at(document, key)

static const struct legacy_key keys[] = {
	{"schema", KEY_FIGURE},
	{"name", KEY_TEXT},
	LEGACY_TEXTS("hosts"),
	{"architecture", KEY_TEXT},
	LEGACY_TEXTS("instruction_sets"),
	{"nodes", KEY_SUPPLY},
	{"cores", KEY_SUPPLY},
	{"cpus", KEY_SUPPLY},
	{"quota_cores", KEY_SUPPLY},
	{"numa_nodes", KEY_FIGURE},
	{"cpu", KEY_SECTION},
	{"cpu.model", KEY_TEXT},
	{"cpu.scalar_ops_per_s", KEY_SUPPLY},
	{"cpu.vector_flops_per_s", KEY_SUPPLY},
	{"cpu.loaded_scalar_ops_per_s", KEY_SUPPLY},
	{"cpu.loaded_vector_flops_per_s", KEY_SUPPLY},
	{"cpu.vector_bits", KEY_SUPPLY},
	LEGACY_ROWS("caches"),
	{"caches[].level", KEY_SUPPLY},
	{"caches[].bytes", KEY_SUPPLY},
	{"caches[].instances", KEY_SUPPLY},
	{"caches[].bandwidth_bytes_per_s", KEY_SUPPLY},
	{"caches[].latency_s", KEY_SUPPLY},
	{"memory", KEY_SECTION},
	{"memory.bytes", KEY_SUPPLY},
	{"memory.bandwidth_bytes_per_s", KEY_SUPPLY},
	{"memory.core_bandwidth_bytes_per_s", KEY_SUPPLY},
	{"memory.latency_s", KEY_SUPPLY},
	LEGACY_ROWS("storage"),
	{"storage[].path", KEY_TEXT},
	{"storage[].fs_type", KEY_TEXT},
	{"storage[].read_bytes_per_s", KEY_SUPPLY},
	{"storage[].write_bytes_per_s", KEY_SUPPLY},
	{"storage[].cached_write_bytes_per_s", KEY_SUPPLY},
	{"storage[].small_requests_per_s", KEY_SUPPLY},
	{"storage[].metadata_calls_per_s", KEY_SUPPLY},
	{"storage[].sync_s", KEY_SUPPLY},
	{"shared_memory", KEY_SECTION},
	{"shared_memory.bandwidth_bytes_per_s", KEY_SUPPLY},
	{"shared_memory.latency_s", KEY_SUPPLY},
	{"network", KEY_SECTION},
	{"network.bandwidth_bytes_per_s", KEY_SUPPLY},
	{"network.latency_s", KEY_SUPPLY},
	LEGACY_ROWS("gpus"),
	{"gpus[].name", KEY_TEXT},
	{"gpus[].memory_bytes", KEY_SUPPLY},
	{"gpus[].flops_per_s", KEY_SUPPLY},
	{"price_per_hour", KEY_FIGURE},
	{"watts", KEY_SUPPLY},
	{"survey", KEY_SECTION},
	{"survey.host", KEY_TEXT},
	{"survey.ended_at", KEY_TEXT},
	{"survey.wall_s", KEY_FIGURE},
	{"spread", KEY_FIGURES},
	{"unavailable", KEY_REASONS},
};

const struct legacy_table legacy_target_schema = {keys, COUNT_OF(keys)};

const char *const target_supply_keys[NODE_SUPPLIES] = {
	[SUPPLY_SCALAR] = "cpu.scalar_ops_per_s",
	[SUPPLY_LOADED_SCALAR] = "cpu.loaded_scalar_ops_per_s",
	[SUPPLY_VECTOR] = "cpu.vector_flops_per_s",
	[SUPPLY_LOADED_VECTOR] = "cpu.loaded_vector_flops_per_s",
	[SUPPLY_MEMORY_BANDWIDTH] = "memory.bandwidth_bytes_per_s",
	[SUPPLY_CORE_BANDWIDTH] = "memory.core_bandwidth_bytes_per_s",
	[SUPPLY_MEMORY_LATENCY] = "memory.latency_s",
	[SUPPLY_LOCAL_BANDWIDTH] = "shared_memory.bandwidth_bytes_per_s",
	[SUPPLY_LOCAL_LATENCY] = "shared_memory.latency_s",
	[SUPPLY_NETWORK_BANDWIDTH] = "network.bandwidth_bytes_per_s",
	[SUPPLY_NETWORK_LATENCY] = "network.latency_s",
};

static const char *const storage_keys[STORAGE_SUPPLIES] = {
	[STORAGE_READ] = "read_bytes_per_s",
	[STORAGE_WRITE] = "write_bytes_per_s",
	[STORAGE_CACHED_WRITE] = "cached_write_bytes_per_s",
	[STORAGE_SMALL_REQUESTS] = "small_requests_per_s",
	[STORAGE_METADATA] = "metadata_calls_per_s",
	[STORAGE_SYNC] = "sync_s",
};

static struct supply supply_of(const json_t *document, const char *prefix, const json_t *row,
			       const char *key)
{
	AUTO_FREE char *path = alloc_printf("%s%s", prefix, key);
	const json_t *spread = json_object_get(json_object_get(document, "spread"), path);

	return (struct supply){json_number_at(row, key), spread ? json_number_value(spread) : NAN};
}

static void read_lists(struct target *target, const json_t *document)
{
	const json_t *gpus = json_at(document, "gpus"), *last = NULL;
	json_t *row;
	size_t index;

	json_array_foreach (json_at(document, "caches"), index, row)
		if (!(json_number_at(row, "level") < json_number_at(last, "level")))
			last = row;
	target->cache_bytes =
		json_number_at(last, "bytes") * either(json_number_at(last, "instances"), 1);
	target->cache_bytes_per_s = json_number_at(last, "bandwidth_bytes_per_s");
	target->gpus = json_array_size(gpus);
	target->gpu_memory_bytes = json_number_at(json_array_get(gpus, 0), "memory_bytes");
	target->gpu_flops_per_s = json_number_at(json_array_get(gpus, 0), "flops_per_s");
	json_array_foreach (json_at(document, "storage"), index, row) {
		AUTO_FREE char *prefix = alloc_printf("storage[%zu].", index);
		struct storage storage = {.path = json_text_at(row, "path"),
					  .fs_type = json_text_at(row, "fs_type")};

		for (int i = 0; i < STORAGE_SUPPLIES; i++)
			storage.of[i] = supply_of(document, prefix, row, storage_keys[i]);
		array_push(&target->storage, storage);
	}
}

static bool check_required(const json_t *document, const char *path, struct error *error)
{
	if (NUMBER("schema") > TARGET_SCHEMA) {
		error_set(error, "'%s' has schema %g, and this whorl reads up to %d", path,
			  NUMBER("schema"), TARGET_SCHEMA);
		return error_remedy(error, "Read it with the newer whorl that wrote it.");
	}
	if (NUMBER("schema") == TARGET_SCHEMA && json_at(document, "name") &&
	    *(json_text_at(document, "name") ?: "?"))
		return true;
	error_set(error, "'%s' is no target: it lacks %s", path,
		  NUMBER("schema") == TARGET_SCHEMA ? "a \"name\"" : "\"schema\": 1, as a number");
	return error_remedy(error, SMALLEST_TARGET);
}

bool target_parse(struct target *target, const char *text, const char *path, struct error *error)
{
	json_error_t syntax;
	AUTO_JSON json_t *document =
		json_loads(text_skip_byte_order_mark(text), JSON_REJECT_DUPLICATES, &syntax);
	AUTO_JSON json_t *unknown_keys = json_object();

	if (!document) {
		error_set(error, "%s, line %d, column %d: %s", path, syntax.line, syntax.column,
			  syntax.text);
		return error_remedy(error, "A target is JSON in UTF-8. " SMALLEST_TARGET);
	}
	if (!check_required(document, path, error) ||
	    !legacy_check_object(
		    &(struct legacy_check){&legacy_target_schema, path, unknown_keys, error},
		    document))
		return false;
	*target = (struct target){
		.document = json_incref(document),
		.name = json_text_at(document, "name"),
		.architecture = json_text_at(document, "architecture"),
		.cpu_model = json_text_at(document, "cpu.model"),
		.instruction_sets = json_at(document, "instruction_sets"),
		.hosts = json_at(document, "hosts"),
		.nodes = ceil(NUMBER("nodes")),
		.cores = either(NUMBER("cores"), NUMBER("cpus")),
		.cpus = fmax(NUMBER("cpus"), NUMBER("cores")),
		.quota_cores = NUMBER("quota_cores"),
		.vector_bits = NUMBER("cpu.vector_bits"),
		.memory_bytes = NUMBER("memory.bytes"),
		.price_per_hour = NUMBER("price_per_hour"),
		.watts = NUMBER("watts"),
	};
	for (int i = 0; i < NODE_SUPPLIES; i++)
		target->of[i] = supply_of(document, "", document, target_supply_keys[i]);
	read_lists(target, document);
	return true;
}

static bool load_file(target_list *targets, const char *path, struct error *error)
{
	AUTO_FREE char *text = file_read(path, LARGEST_TARGET_BYTES, NULL);
	struct target target = {.name = ""};

	if (!text) {
		error_system(error, "cannot read the target '%s'", path);
		return error_remedy(error, "Name a JSON file of up to 1 MiB, or a folder of them.");
	}
	if (!target_parse(&target, text, path, error))
		return false;
	array_each (other, targets)
		if (!strcmp(other->name, target.name)) {
			error_set(error, "%s: another target is named '%s' too", path, target.name);
			target_free(&target);
			return error_remedy(error, "Give each its own name, and each file once.");
		}
	array_push(targets, target);
	return true;
}

static int is_json(const struct dirent *entry)
{
	return !fnmatch("*.json", entry->d_name, FNM_PERIOD | FNM_CASEFOLD);
}

bool targets_load(target_list *targets, const char *path, struct error *error)
{
	AUTO_FREE struct dirent **entries = NULL;
	int count = scandir(path, &entries, is_json, alphasort);
	bool is_right = true;

	if (count < 0)
		return load_file(targets, path, error);
	for (int i = 0; i < count; i++) {
		AUTO_FREE char *inner = alloc_printf("%s/%s", path, entries[i]->d_name);

		is_right = is_right && load_file(targets, inner, error);
		free(entries[i]);
	}
	if (count)
		return is_right;
	error_set(error, "there is no target in '%s'", path);
	return error_remedy(error, "Their names end in .json.");
}

void target_free(struct target *target)
{
	json_decref(target->document);
	array_free(&target->storage);
}

void targets_free(target_list *targets)
{
	array_each (target, targets)
		target_free(target);
	array_free(targets);
}

enum kinship target_kinship(const struct target *target, const json_t *fingerprint)
{
	const char *node = json_string_value(json_array_get(json_at(fingerprint, "nodes"), 0));
	const char *partition = json_text_at(fingerprint, "job.partition");
	bool is_named = (partition && !strcmp(partition, target->name)) ||
			(node && !strcmp(node, target->name));
	bool matches = false;
	json_t *pattern;
	size_t index;

	json_array_foreach (target->hosts, index, pattern)
		matches |= node && hosts_match(json_string_value(pattern) ?: "", node);
	if (!is_named && !matches)
		return KINSHIP_NONE;

	double nodes = fmax(json_array_size(json_at(fingerprint, "nodes")), 1);
	double cores = json_number_at(fingerprint, "allocation.cores") / nodes;

	/* A survey of the same node under tighter limits is of another machine. */
	if (target->cores < cores ||
	    target->quota_cores <
		    either(json_number_at(fingerprint, "allocation.quota_cores") / nodes, cores))
		return KINSHIP_NONE;
	return is_named ? KINSHIP_NAME : KINSHIP_PATTERN;
}

const struct storage *target_storage(const struct target *target, const char *path)
{
	const struct storage *best = NULL;

	array_each (storage, &target->storage)
		if (storage->path && text_path_is_within(path, storage->path) &&
		    (!best || strlen(storage->path) > strlen(best->path)))
			best = storage;
	return best;
}
