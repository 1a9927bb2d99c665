#include "model/target.h"

#include <ctype.h>
#include <dirent.h>
#include <fnmatch.h>
#include <stdint.h>
#include <string.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "model/hosts.h"
#include "model/schema/reader.h"
#include "model/schema/writer.h"

#include "model/schema/define.h"

#include "model/target.def"

#define LARGEST_TARGET_BYTES (1 << 20)
#define SMALLEST_TARGET "A target needs at least \"schema\": 1 and a \"name\"."

static const size_t node_offsets[NODE_SUPPLIES] = {
	[SUPPLY_SCALAR] = offsetof(struct target, cpu.scalar_ops_per_s),
	[SUPPLY_LOADED_SCALAR] = offsetof(struct target, cpu.loaded_scalar_ops_per_s),
	[SUPPLY_VECTOR] = offsetof(struct target, cpu.vector_flops_per_s),
	[SUPPLY_LOADED_VECTOR] = offsetof(struct target, cpu.loaded_vector_flops_per_s),
	[SUPPLY_MEMORY_BANDWIDTH] = offsetof(struct target, memory.bandwidth_bytes_per_s),
	[SUPPLY_CORE_BANDWIDTH] = offsetof(struct target, memory.core_bandwidth_bytes_per_s),
	[SUPPLY_MEMORY_LATENCY] = offsetof(struct target, memory.latency_s),
	[SUPPLY_LOCAL_BANDWIDTH] = offsetof(struct target, shared_memory.bandwidth_bytes_per_s),
	[SUPPLY_LOCAL_LATENCY] = offsetof(struct target, shared_memory.latency_s),
	[SUPPLY_NETWORK_BANDWIDTH] = offsetof(struct target, network.bandwidth_bytes_per_s),
	[SUPPLY_NETWORK_LATENCY] = offsetof(struct target, network.latency_s),
};

static const size_t storage_offsets[STORAGE_SUPPLIES] = {
	[STORAGE_READ] = offsetof(struct target_storage, read_bytes_per_s),
	[STORAGE_WRITE] = offsetof(struct target_storage, write_bytes_per_s),
	[STORAGE_CACHED_WRITE] = offsetof(struct target_storage, cached_write_bytes_per_s),
	[STORAGE_SMALL_REQUESTS] = offsetof(struct target_storage, small_requests_per_s),
	[STORAGE_METADATA] = offsetof(struct target_storage, metadata_calls_per_s),
	[STORAGE_SYNC] = offsetof(struct target_storage, sync_s),
};

double *node_supply(const struct target *target, enum node_supply supply)
{
	return (double *)((const char *)target + node_offsets[supply]);
}

double *storage_supply(const struct target_storage *storage, enum storage_supply supply)
{
	return (double *)((const char *)storage + storage_offsets[supply]);
}

void target_init(struct target *target)
{
	schema_init(target_schema(), target);
	target->schema = TARGET_SCHEMA;
}

void target_complete(struct target *target)
{
	target->nodes = ceil(target->nodes);
	target->cores = either(target->cores, target->cpus);
	target->cpus = fmax(target->cpus, target->cores);
	for (int i = 0; i < NODE_SUPPLIES; i++)
		target->spreads[i] = target_spread(target, node_supply(target, i));
	array_each (storage, &target->storage)
		for (int i = 0; i < STORAGE_SUPPLIES; i++)
			storage->spreads[i] = target_spread(target, storage_supply(storage, i));
}

void target_free(struct target *target)
{
	schema_clear(target_schema(), target);
}

void targets_free(struct target_list *targets)
{
	array_each (target, targets)
		target_free(target);
	array_free(targets);
}

json_t *target_to_json(const struct target *target)
{
	json_t *json = schema_to_json(target_schema(), target);

	/* A section with one reason for all of its keys is written as one null. */
	array_each (row, &target->unavailable)
		if (json_object_get(json, row->key))
			json_object_set_new(json, row->key, json_null());
	return json;
}

bool targets_are_equal(const struct target *first, const struct target *second)
{
	AUTO_JSON json_t *one = schema_to_json(target_schema(), first);
	AUTO_JSON json_t *other = schema_to_json(target_schema(), second);

	return json_equal(one, other);
}

/* These come first, so that a file of another kind is not reported key by key. */
static bool check_required(const json_t *document, const char *path, struct error *error)
{
	double schema = json_number_at(document, "schema");

	if (schema > TARGET_SCHEMA) {
		error_set(error, "'%s' has schema %g, and this whorl reads up to %d", path, schema,
			  TARGET_SCHEMA);
		return error_remedy(error, "Read it with the newer whorl that wrote it.");
	}
	if (schema == TARGET_SCHEMA && json_at(document, "name") &&
	    *(json_text_at(document, "name") ?: "?"))
		return true;
	error_set(error, "'%s' is not a target: it lacks %s", path,
		  schema == TARGET_SCHEMA ? "a \"name\"" : "\"schema\": 1, as a number");
	return error_remedy(error, SMALLEST_TARGET);
}

static bool parse(struct target *target, const char *text, const char *path, struct error *error)
{
	json_error_t syntax;
	AUTO_JSON json_t *document =
		json_loads(text_skip_byte_order_mark(text), JSON_REJECT_DUPLICATES, &syntax);
	CLEANUP(schema_reader_free) struct schema_reader reader = {.file = path, .error = error};

	target_init(target);
	if (!document) {
		error_set(error, "%s, line %d, column %d: %s", path, syntax.line, syntax.column,
			  syntax.text);
		return error_remedy(error, "A target is a JSON file in UTF-8. " SMALLEST_TARGET);
	}
	if (check_required(document, path, error) &&
	    schema_read(&reader, target_schema(), target, document))
		return true;
	target_free(target);
	return false;
}

bool target_parse(struct target *target, const char *text, const char *path, struct error *error)
{
	if (!parse(target, text, path, error))
		return false;
	target_complete(target);
	return true;
}

static bool is_spelt_as_cpu_flag(const char *name)
{
	while (isalnum((unsigned char)*name) || *name == '_')
		name++;
	return !*name;
}

static void warn_of_likely_mistakes(const struct target *target, const char *path)
{
	if (target->cores > target->cpus)
		log_warning("%s: 'cpus' counts hardware threads, so it cannot be below 'cores'; it "
			    "counts as %g",
			    path, target->cores);
	array_each (name, &target->instruction_sets) {
		if (is_spelt_as_cpu_flag(*name))
			continue;
		log_warning("%s: the instruction set '%.40s' is not known; write each as "
			    "/proc/cpuinfo does, like avx512f or sse4_2",
			    path, *name);
		break;
	}
}

static bool load_file(struct target_list *targets, const char *path, struct error *error)
{
	AUTO_FREE char *text = file_read(path, LARGEST_TARGET_BYTES, NULL);
	struct target target;

	if (!text) {
		error_system(error, "cannot read the target '%s'", path);
		return error_remedy(error,
				    "Give a JSON file of up to 1 MiB, or a folder of such files.");
	}
	if (!parse(&target, text, path, error))
		return false;
	array_each (other, targets)
		if (!strcmp(other->name, target.name)) {
			error_set(error, "%s: another target is named '%s' too", path, target.name);
			target_free(&target);
			return error_remedy(
				error,
				"Give each target its own name, and pass each file only once.");
		}
	warn_of_likely_mistakes(&target, path);
	array_push(targets, target);
	return true;
}

static int is_json(const struct dirent *entry)
{
	return !fnmatch("*.json", entry->d_name, FNM_PERIOD | FNM_CASEFOLD);
}

bool targets_load_as_written(struct target_list *targets, const char *path, struct error *error)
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
	return error_remedy(error, "Only files whose names end in .json are read from a folder.");
}

bool targets_load(struct target_list *targets, const char *path, struct error *error)
{
	if (!targets_load_as_written(targets, path, error))
		return false;
	array_each (target, targets)
		target_complete(target);
	return true;
}

const struct target_cache *target_last_cache(const struct target *target)
{
	static const struct target_cache none = {NAN, NAN, NAN, NAN, NAN};
	const struct target_cache *last = &none;

	array_each (cache, &target->caches)
		if (!(cache->level < last->level))
			last = cache;
	return last;
}

const struct target_gpu *target_first_gpu(const struct target *target)
{
	static const struct target_gpu none = {NULL, NAN, NAN};

	return target->gpus.count ? target->gpus.items : &none;
}

double target_cache_bytes(const struct target *target)
{
	const struct target_cache *last = target_last_cache(target);

	return last->bytes * either(last->instances, 1);
}

const struct target_storage *target_storage_at(const struct target *target, const char *path)
{
	const struct target_storage *best = NULL;

	array_each (storage, &target->storage)
		if (storage->path && text_path_is_within(path, storage->path) &&
		    (!best || strlen(storage->path) > strlen(best->path)))
			best = storage;
	return best;
}

bool target_is_surveyed(const struct target *target)
{
	return !schema_is_blank(target_survey_schema(), &target->survey);
}

static const char *name_at(const struct schema *schema, size_t offset)
{
	schema_each_key (key, schema)
		if (key->offset == offset)
			return key->name;
	return "";
}

const char *target_key(const struct target *target, const double *member,
		       char key[TARGET_KEY_BYTES])
{
	*key = '\0';
	schema_each_key (outer, target_schema()) {
		const void *start = (const char *)target + outer->offset;
		const schema_list *rows = outer->shape == SCHEMA_SINGLE ? NULL : start;
		size_t offset = (uintptr_t)member - (uintptr_t)(rows ? rows->items : start);
		size_t size = schema_item_size(outer);

		if (offset >= size * (rows ? rows->count : 1))
			continue;
		if (outer->type != SCHEMA_SECTION)
			snprintf(key, TARGET_KEY_BYTES, "%s", outer->name);
		else if (rows)
			snprintf(key, TARGET_KEY_BYTES, "%s[%zu].%s", outer->name, offset / size,
				 name_at(outer->section(), offset % size));
		else
			snprintf(key, TARGET_KEY_BYTES, "%s.%s", outer->name,
				 name_at(outer->section(), offset));
		break;
	}
	return key;
}

double target_spread(const struct target *target, const double *member)
{
	char key[TARGET_KEY_BYTES];

	target_key(target, member, key);
	array_each (row, &target->spread)
		if (!strcmp(row->key, key))
			return row->share;
	return NAN;
}

const char *target_reason(const struct target *target, const double *member)
{
	char key[TARGET_KEY_BYTES];

	return reasons_find(&target->unavailable, target_key(target, member, key));
}

enum target_match target_match(const struct target *target, const struct fingerprint *fingerprint)
{
	const char *node = fingerprint->nodes.count ? *fingerprint->nodes.items : NULL;
	const char *partition = fingerprint->job.partition;
	bool is_named = (partition && !strcmp(partition, target->name)) ||
			(node && !strcmp(node, target->name));
	bool matches = false;

	array_each (pattern, &target->hosts)
		matches |= node && hosts_match(*pattern, node);
	if (!is_named && !matches)
		return TARGET_MATCH_NONE;

	double nodes = fmax(fingerprint->nodes.count, 1);
	double cores = fingerprint->allocation.cores / nodes;

	/* A survey of the same node under tighter limits describes a different machine. */
	if (target->cores < cores ||
	    target->quota_cores < either(fingerprint->allocation.quota_cores / nodes, cores))
		return TARGET_MATCH_NONE;
	return is_named ? TARGET_MATCH_NAME : TARGET_MATCH_HOSTS;
}
