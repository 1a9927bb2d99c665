#include "deploy/config/overrides.h"

#include <string.h>

#include "base/text.h"
#include "model/command_line.h"
#include "model/schema/path.h"
#include "model/schema/scalar.h"

struct reference_search {
	const char *name;
	bool is_found;
};

static void search_text(const struct schema_key *key, char **text, void *context)
{
	struct reference_search *search = context;

	(void)key;
	for (const char *at = *text; (at = strchr(at, '$')); at++) {
		AUTO_FREE char *name = variable_reference_at(at).name;

		search->is_found |= name && !strcmp(name, search->name);
	}
}

bool overrides_refers_to(const struct schema *schema, const void *part, const char *name)
{
	struct reference_search search = {name, false};

	schema_each_text(schema, (void *)part, search_text, &search);
	return search.is_found;
}

/* The NAME of environment.NAME or parameters.NAME, or NULL for any other key. */
static const char *variable_in(const char *key)
{
	return text_starts_with(key, ENVIRONMENT_PREFIX) || text_starts_with(key, PARAMETERS_PREFIX)
		       ? strchr(key, '.') + 1
		       : NULL;
}

/* A key that takes one value. A section stands for its shorthand key, as it does in the file. */
static struct schema_place find_scalar(const char *key)
{
	struct schema_place place = schema_find(job_file_schema(), key);

	if (!place.key || place.key->shape != SCHEMA_SINGLE)
		return (struct schema_place){0};
	if (place.type != SCHEMA_SECTION)
		return place;
	schema_each_key (inner, place.key->section())
		if (inner->is_shorthand)
			return (struct schema_place){inner, place.offset + inner->offset,
						     inner->type};
	return (struct schema_place){0};
}

bool overrides_set(struct job_file *job, const char *key, const char *value, struct error *error)
{
	const char *variable = variable_in(key);

	if (variable && (!*variable || variable[command_line_name_length(variable)])) {
		error_set(error, "cannot set '%s': that is not the name of a variable", key);
		return error_remedy(
			error,
			"A name has letters, digits and _, and does not start with a digit.");
	}
	if (variable) {
		variables_set(text_starts_with(key, ENVIRONMENT_PREFIX) ? &job->environment
									: &job->parameters,
			      variable, value);
		return true;
	}

	struct schema_place place = find_scalar(key);

	if (scalar_from_text(place.key, (char *)job + place.offset, value))
		return true;

	AUTO_FREE char *expectation = scalar_expectation(place.key);

	error_set(error, "cannot set '%s': it must be %s", key, expectation);
	return error_remedy(error, "%s", scalar_types[place.type].remedy);
}

void overrides_unset(struct job_file *job, const char *key)
{
	struct schema_place place = find_scalar(key);

	schema_clear_member(place.key, (char *)job + place.offset);
}

/* NULL for a name that the job would ignore: a sweep over it would repeat the same run. */
static char *key_for(const struct job_file *job, const char *name)
{
	if (variables_get(&job->parameters, name))
		return alloc_printf(PARAMETERS_PREFIX "%s", name);
	if (variables_get(&job->environment, name))
		return alloc_printf(ENVIRONMENT_PREFIX "%s", name);
	if (overrides_refers_to(job_file_schema(), job, name))
		return alloc_printf(PARAMETERS_PREFIX "%s", name);
	return variable_in(name) || find_scalar(name).key ? alloc_string(name) : NULL;
}

/* The new text stands on no line, and an error about it must not point at the old one. */
static void note_text(struct job_file *job, struct schema_place place, const char *text)
{
	struct member_line given = {(char *)job + place.offset, place.key->size, 0, text};

	document_set_line(&job->source->document, given);
}

static bool apply(struct job_file *job, const char *override, struct error *error)
{
	const char *sign = strchrnul(override, '=');
	AUTO_FREE char *name = alloc_copy(override, sign - override);
	AUTO_FREE char *key = *sign && *name ? key_for(job, name) : NULL;

	if (!key) {
		error_set(error, "cannot set '%s': %s", name,
			  *sign ? "the job has no such parameter or key" : "it has no value");
		return error_remedy(error, "Write --set NAME=VALUE, with a name from `parameters` "
					   "or `environment`, or a key such as resources.ranks.");
	}
	if (text_starts_with(key, ENVIRONMENT_PREFIX))
		text_list_add(&job->source->set_variables, variable_in(key));
	if (!variable_in(key))
		note_text(job, find_scalar(key), sign + 1);

	AUTO_FREE char *value = text_valid(sign + 1);

	return overrides_set(job, key, value, error);
}

bool overrides_apply(struct job_file *job, const struct words *overrides, struct error *error)
{
	words_each (override, overrides)
		if (!apply(job, override, error))
			return false;
	return true;
}
