#include "model/command_line.h"

#include <ctype.h>
#include <string.h>

#define NEEDS_SHELL "it has something that only a shell understands, such as $NAME, ~, *, | or >"

size_t command_line_name_length(const char *text)
{
	return isdigit((unsigned char)*text)
		       ? 0
		       : strspn(text,
				"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
}

size_t command_line_reference_length(const char *text)
{
	size_t name = text[0] == '$' && text[1] == '{' ? command_line_name_length(text + 2) : 0;

	return name && text[2 + name] == '}' ? name + strlen("${}") : 0;
}

/* Returns where the word ends, or NULL. */
static const char *read_word(const char *at, char *word, const char **flaw)
{
	char quote = '\0';

	*flaw = NEEDS_SHELL;
	if (*at == '~' || *at == '#')
		return NULL;
	for (; *at && (quote || !isspace((unsigned char)*at)); at++) {
		if (*at == quote || (!quote && (*at == '"' || *at == '\'')))
			quote = quote ? '\0' : *at;
		else if (*at == '\\' && at[1] &&
			 (!quote || (quote == '"' && strchr("\"\\$`\n", at[1]))))
			word = mempcpy(word, at + 1, at[1] == '\n' ? 0 : 1), at++;
		else if (quote != '\'' && !command_line_reference_length(at) &&
			 strchr(quote ? "$`" : "$`|&;<>()*?", *at))
			return NULL;
		else
			*word++ = *at;
	}
	*word = '\0';
	*flaw = "a quote is not closed";
	return quote ? NULL : at;
}

bool command_line_split(const char *line, text_list *words, const char **flaw)
{
	AUTO_FREE char *word = alloc_string(line);
	bool has_ended = false;

	while (*line) {
		if (line[0] == '\\' && line[1] == '\n') {
			line += 2;
		} else if (isspace((unsigned char)*line)) {
			has_ended |= *line++ == '\n' && words->count;
		} else if (has_ended) {
			*flaw = "it has several lines";
			return false;
		} else if ((line = read_word(line, word, flaw))) {
			text_list_add(words, word);
		} else {
			return false;
		}
	}
	return true;
}

char *command_line_fill(const char *word, const json_t *values, json_t *unknown)
{
	char *filled;
	size_t size;
	FILE *stream = alloc_checked(open_memstream(&filled, &size));

	while (*word) {
		size_t length = command_line_reference_length(word);
		const char *value = length ? json_string_value(json_object_getn(
						     values, word + 2, length - strlen("${}")))
					   : NULL;

		if (length && !value && unknown)
			json_object_setn(unknown, word, length, json_true());
		if (value)
			fputs(value, stream);
		else
			fputc(*word, stream);
		word += value ? length : 1;
	}
	fclose(stream);
	return filled;
}

char **command_line_vector(const json_t *words)
{
	char **vector = alloc_zeroed(json_array_size(words) + 1, sizeof(*vector));

	for (size_t i = 0; i < json_array_size(words); i++)
		vector[i] = (char *)json_string_value(json_array_get(words, i));
	return vector;
}
