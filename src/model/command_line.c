#include "model/command_line.h"

#include <ctype.h>
#include <string.h>

#define NO_BREAK_SPACE "\xc2\xa0"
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
		/* Text that was pasted from a web page has these, and they look like spaces. */
		if (!quote && !strncmp(at, NO_BREAK_SPACE, strlen(NO_BREAK_SPACE))) {
			*flaw = "it has a no-break space (U+00A0) that is not in quotes";
			return NULL;
		}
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
