#include "deploy/runs/run_record.h"

#include <string.h>

#include "base/text.h"
#include "model/schema/define.h"
#include "model/schema/writer.h"

#include "deploy/runs/run_record.def"

/* These are left out when they are null. */
#define OPTIONAL_KEYS                                                                              \
	NAME_LIST("content", "has_open_threads", "settings", "stage", "is_reduced", "id",          \
		  "error_log")

const char *const run_purpose_names[PURPOSE_COUNT] = {"job", "pilot", "trial"};
const char *const run_stage_names[RUN_SINGLE_STAGE] = {"first", "second"};

static char *read_value(const json_t *value)
{
	if (json_is_number(value))
		return alloc_printf("%.15g", json_number_value(value));
	return alloc_string(json_is_null(value) ? DIGEST_UNKNOWN : json_string_value(value));
}

static variable_list read_map(json_t *object)
{
	variable_list list = {0};
	const char *name;
	json_t *value;

	if (object)
		schema_start_list(&list);
	json_object_foreach (object, name, value)
		array_push(&list,
			   {alloc_string(name), read_value(value) ?: alloc_string(DIGEST_UNKNOWN)});
	return list;
}

static struct run_digests read_digests(const json_t *content)
{
	json_t *entries = json_object_get(content, "entries"), *value;
	struct run_digests digests = {
		.settings = read_map(json_object_get(content, "settings")),
		.files = read_map(json_object_get(content, "files")),
		.environment = read_value(json_object_get(content, "environment")),
		.image = read_value(json_object_get(content, "image")),
		.builder = read_value(json_object_get(content, "builder")),
		.submitter = read_value(json_object_get(content, "submitter")),
	};
	const char *name;

	if (json_is_object(entries))
		schema_start_list(&digests.entries);
	json_object_foreach (entries, name, value)
		text_list_add(&digests.entries, name);
	return digests;
}

bool run_record_read(struct run_record *record, const char *path, struct error *error)
{
	CLEANUP(schema_reader_free) struct schema_reader reader = {.file = path, .error = error};
	json_error_t flaw;
	AUTO_JSON json_t *json = json_load_file(path, 0, &flaw);

	schema_init(run_record_schema(), record);
	if (!json) {
		error_set(error, "'%s' is not the record of a run: %s", path, flaw.text);
		return error_remedy(error, "Name a job file, or one of the folders in whorl-runs.");
	}
	if (json_number_value(json_object_get(json, "schema")) != RUN_SCHEMA) {
		error_set(error, "'%s' has another format than this whorl reads", path);
		return error_remedy(error, "Use the version of whorl that wrote it.");
	}
	if (!schema_read(&reader, run_record_schema(), record, json))
		return false;
	each_item (step, json_object_get(json, "steps"))
		array_push(&record->step_names, {alloc_string(json_string_value(step))});
	record->digests = read_digests(json_object_get(json, "content"));
	record->configuration = read_map(json_object_get(json, "settings"));
	return true;
}

static json_t *digest_to_json(const char *digest)
{
	return !digest ? NULL : *digest ? json_string(digest) : json_null();
}

static json_t *digest_map_to_json(const variable_list *digests)
{
	json_t *object = json_object();

	array_each (digest, digests)
		json_object_set_new(object, digest->name, digest_to_json(digest->value));
	return object;
}

static json_t *digests_to_json(const struct run_digests *digests)
{
	json_t *entries = digests->entries.items ? json_object() : NULL;

	array_each (name, &digests->entries)
		json_object_set_new(entries, *name, json_true());
	return json_pack("{s:o, s:o, s:o*, s:o*, s:s*, s:s*, s:o*}", "settings",
			 digest_map_to_json(&digests->settings), "files",
			 digest_map_to_json(&digests->files), "environment",
			 digest_to_json(digests->environment), "image",
			 digest_to_json(digests->image), "builder", digests->builder, "submitter",
			 digests->submitter, "entries", entries);
}

json_t *run_configuration_to_json(const variable_list *configuration)
{
	json_t *object = json_object();

	array_each (setting, configuration)
		json_object_set_new(
			object, setting->name,
			text_is_in(setting->name, NAME_LIST("resources.ranks", "resources.threads"))
				? json_count(strtod(setting->value, NULL))
				: json_text(setting->value));
	return object;
}

json_t *run_record_to_json(const struct run_record *record, bool has_digests)
{
	json_t *json = schema_to_json(run_record_schema(), record), *steps = json_array();

	array_each (name, &record->step_names)
		json_array_append_new(steps, json_text(*name));
	json_object_set_new(json, "steps", steps);
	if (!record->prediction.from)
		json_object_set_new(json, "prediction", json_null());
	if (has_digests && record->digests.files.items)
		json_object_set_new(json, "content", digests_to_json(&record->digests));
	if (record->purpose == PURPOSE_TRIAL)
		json_object_set_new(json, "settings",
				    run_configuration_to_json(&record->configuration));
	for (const char *const *key = OPTIONAL_KEYS; *key; key++)
		if (json_is_null(json_object_get(json, *key)))
			json_object_del(json, *key);
	if (!record->id)
		json_object_del(json, "log");
	if (record->stage == RUN_SINGLE_STAGE)
		json_object_del(json, "follows");
	return json;
}

void run_record_clear(struct run_record *record)
{
	schema_clear(run_record_schema(), record);
	schema_clear(run_digests_schema(), &record->digests);
	text_list_free(&record->step_names);
	variables_free(&record->configuration);
}

void run_reasons_print(const struct run_reasons *reasons, const char *prefix, FILE *stream)
{
	schema_each_key (topic, run_reasons_schema()) {
		const char *reason = *(char *const *)((const char *)reasons + topic->offset);

		if (reason)
			text_print_line(stream, "%s%-11s %s", prefix, topic->name, reason);
	}
}
