#include "deploy/files/overrides.h"

#include <string.h>

#include "base/text.h"
#include "model/command_line.h"
#include "survey/sheet.h"

static bool mentions(const json_t *part, const char *name)
{
	AUTO_FREE char *text = json_dumps(part, JSON_ENCODE_ANY);

	for (const char *at = text; at && (at = strchr(at, '$'));) {
		at += at[1] == '{' ? 2 : 1;
		if (command_line_name_length(at) == strlen(name) && text_starts_with(at, name))
			return true;
	}
	return false;
}

static bool has_value_rule(const struct value_rule *rule, const char *key)
{
	for (; rule->path; rule++)
		if (!strcmp(rule->path, key))
			return rule->type != VALUE_LIST && rule->type != VALUE_TABLE;
	return false;
}

/* NULL for what the job would ignore, which in a sweep would give the same run many times. */
static char *key_of(const json_t *job, const struct value_rule *rules, const char *name)
{
	if (json_object_get(json_at(job, "parameters"), name))
		return alloc_printf("parameters.%s", name);
	if (json_object_get(json_at(job, "environment"), name))
		return alloc_printf("environment.%s", name);
	if (mentions(job, name))
		return alloc_printf("parameters.%s", name);
	return text_starts_with(name, "parameters.") || text_starts_with(name, "environment.") ||
			       (has_value_rule(rules, name) && !strchr(name, '['))
		       ? alloc_string(name)
		       : NULL;
}

static bool apply(struct document *job, const struct value_rule *rules, const char *setting,
		  struct error *error)
{
	const char *sign = strchrnul(setting, '=');
	AUTO_FREE char *name = alloc_copy(setting, sign - setting);
	AUTO_FREE char *key = *sign && *name ? key_of(job->root, rules, name) : NULL;
	CLEANUP(document_free)
	struct document change = {alloc_string("--set"), .written = json_object(),
				  .lines = json_object()};

	if (!key) {
		error_set(error, "cannot set '%s': %s", name,
			  *sign ? "the job has no such parameter or key" : "it has no value");
		return error_remedy(error, "Write --set NAME=VALUE, with a name from `parameters` "
					   "or `environment`, or a key such as resources.ranks.");
	}
	sheet_set(change.written, key, json_text(sign + 1));
	return document_check(&change, rules, error) &&
	       !json_object_update_recursive(job->root, change.root);
}

bool overrides_apply(struct document *job, const struct value_rule *rules,
		     const struct words *settings, struct error *error)
{
	words_each (setting, settings)
		if (!apply(job, rules, setting, error))
			return false;
	return true;
}

static bool is_varied(const json_t *job, const char *name)
{
	return json_object_get(json_at(job, "pilot.parameters"), name) ||
	       json_object_get(json_at(job, "tune.parameters"), name) ||
	       !strcmp(json_text_at(job, "tune.loads.parameter") ?: "", name);
}

static void fill(json_t *item, const json_t *parameters)
{
	for (const char *const *key = NAME_LIST("from", "to"); *key; key++) {
		json_t *path = json_object_get(item, *key);
		AUTO_FREE char *filled =
			path ? command_line_fill(json_string_value(path), parameters, NULL) : NULL;

		if (filled && *filled)
			json_string_set(path, filled);
	}
}

bool overrides_fill_paths(struct document *job, struct error *error)
{
	json_t *parameters = json_at(job->root, "parameters"),
	       *inputs = json_at(job->root, "inputs"), *value;
	const char *name;

	json_object_foreach (parameters, name, value) {
		if (!is_varied(job->root, name) || !mentions(inputs, name))
			continue;
		document_refuse(job, inputs, error,
				"the inputs depend on '%s', which a pilot or a trial changes",
				name);
		return error_remedy(error, "List the input for each of its values.");
	}
	each_item (input, inputs)
		fill(input, parameters);
	each_item (output, json_at(job->root, "outputs"))
		fill(output, parameters);
	return true;
}
