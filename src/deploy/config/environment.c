#include "deploy/config/environment.h"

#include "base/secret.h"
#include "base/text.h"
#include "base/words.h"

variable_list environment_of(const struct job_file *job)
{
	variable_list variables = {0};

	array_each (variable, &job->environment)
		if (!variables_get(&job->parameters, variable->name))
			variables_add(&variables, variable->name, variable->value);
	return variables;
}

char *environment_prefixed_names(const struct job_file *job, char separator)
{
	AUTO_VARIABLES variable_list variables = environment_of(job);
	struct words names = {0};

	array_each (variable, &variables) {
		AUTO_FREE char *name = alloc_printf(SECRET_PREFIX "%s", variable->name);

		words_add(&names, name);
	}
	argz_stringify(names.bytes, names.size, separator);
	return names.bytes;
}

void environment_export(const struct job_file *job)
{
	AUTO_VARIABLES variable_list variables = environment_of(job);

	array_each (variable, &variables) {
		AUTO_FREE char *name = alloc_printf(SECRET_PREFIX "%s", variable->name);

		setenv(name, variable->value, true);
	}
}

void environment_print(const struct job_file *job, FILE *stream)
{
	AUTO_VARIABLES variable_list variables = environment_of(job);

	array_each (variable, &variables) {
		AUTO_FREE char *word = text_shell_word(variable->value);

		fprintf(stream, "export " SECRET_PREFIX "%s=%s\n", variable->name, word);
	}
}
