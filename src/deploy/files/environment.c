#include "deploy/files/environment.h"

#include "base/secret.h"
#include "base/text.h"
#include "base/words.h"

json_t *environment_of(const json_t *job)
{
	json_t *variables = json_copy(json_at(job, "environment")) ?: json_object(), *value;
	const char *name;

	json_object_foreach (json_at(job, "parameters"), name, value)
		json_object_del(variables, name);
	return variables;
}

char *environment_carriers(const json_t *job, char separator)
{
	AUTO_JSON json_t *variables = environment_of(job);
	struct words names = {0};
	const char *name;
	json_t *value;

	json_object_foreach (variables, name, value) {
		AUTO_FREE char *carrier = alloc_printf(SECRET_PREFIX "%s", name);

		words_add(&names, carrier);
	}
	argz_stringify(names.bytes, names.size, separator);
	return names.bytes;
}

void environment_export(const json_t *job)
{
	AUTO_JSON json_t *variables = environment_of(job);
	const char *name;
	json_t *value;

	json_object_foreach (variables, name, value) {
		AUTO_FREE char *carrier = alloc_printf(SECRET_PREFIX "%s", name);

		setenv(carrier, json_string_value(value), true);
	}
}

void environment_print(const json_t *job, FILE *stream)
{
	AUTO_JSON json_t *variables = environment_of(job);
	const char *name;
	json_t *value;

	json_object_foreach (variables, name, value) {
		AUTO_FREE char *word = text_shell_word(json_string_value(value));

		fprintf(stream, "export " SECRET_PREFIX "%s=%s\n", name, word);
	}
}
