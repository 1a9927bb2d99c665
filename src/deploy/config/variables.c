#include "deploy/config/variables.h"

#include <string.h>

#include "base/text.h"
#include "model/command_line.h"
#include "model/schema/define.h"

#include "deploy/config/variables.def"

static struct job_variable *find(const variable_list *list, const char *name, size_t length)
{
	array_each (variable, list)
		if (!strncmp(variable->name, name, length) && !variable->name[length])
			return variable;
	return NULL;
}

const char *variables_get(const variable_list *list, const char *name)
{
	const struct job_variable *found = find(list, name, strlen(name));

	return found ? found->value : NULL;
}

void variables_add(variable_list *list, const char *name, const char *value)
{
	array_push(list, {alloc_string(name), alloc_string(value)});
}

void variables_set(variable_list *list, const char *name, const char *value)
{
	struct job_variable *variable =
		find(list, name, strlen(name)) ?: array_push(list, {alloc_string(name), NULL});

	text_set(&variable->value, value);
}

void variables_update(variable_list *list, const variable_list *changes)
{
	array_each (change, changes)
		variables_set(list, change->name, change->value);
}

char *variables_expand(const variable_list *list, const char *text)
{
	char *expanded;
	size_t size;
	FILE *stream = alloc_checked(open_memstream(&expanded, &size));

	while (*text) {
		size_t length = command_line_reference_length(text);
		const struct job_variable *found =
			length ? find(list, text + strlen("${"), length - strlen("${}")) : NULL;

		if (found)
			fputs(found->value, stream);
		else
			fputc(*text, stream);
		text += found ? length : 1;
	}
	fclose(stream);
	return expanded;
}

void variables_free(variable_list *list)
{
	array_each (variable, list)
		schema_clear(job_variable_schema(), variable);
	array_free(list);
}

struct variable_reference variable_reference_at(const char *text)
{
	bool has_brace = text_starts_with(text, "${");
	const char *name = text + 1 + has_brace;
	size_t length = *text == '$' ? command_line_name_length(name) : 0;

	if (!length)
		return (struct variable_reference){0};

	bool is_closed = has_brace && name[length] == '}';

	return (struct variable_reference){alloc_copy(name, length),
					   name - text + length + is_closed,
					   has_brace && !is_closed};
}
