#include "deploy/script/shell.h"

#include <fnmatch.h>
#include <stdarg.h>
#include <string.h>

#include "base/text.h"
#include "model/command_line.h"
#include "model/schema/document.h"

#define PLAIN "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=:./@%"
#define KEYWORDS NAME_LIST("do", "done", "then", "fi", "esac", "=")
#define RESULTS 8
#define LONGEST_COMMENT 2048

static const char *keep(char *text)
{
	static char *results[RESULTS];
	static unsigned next;
	char **result = &results[next++ % RESULTS];

	free(*result);
	return *result = text;
}

/* Schedulers take a line such as #PBS for a directive, wherever it stands. */
static bool needs_escapes(const char *text)
{
	for (unsigned code; *text; text++) {
		const char *line = text + 1 + (*text == '\n' ? strspn(text + 1, " \t") : 0);

		if (*text == '\n' ? !fnmatch("#[A-Z$]*", line, 0)
				  : *text != '\t' &&
					    text_control_length((const unsigned char *)text, &code))
			return true;
	}
	return false;
}

const char *shell_word(const char *text)
{
	if (*text && !text[strspn(text, PLAIN)] && !text_is_in(text, KEYWORDS))
		return keep(alloc_string(text));

	bool escapes = needs_escapes(text);
	char *quoted = alloc_zeroed(strlen(text) * 4 + 4, 1),
	     *end = stpcpy(quoted, escapes ? "$'" : "'");

	for (const unsigned char *next = (const unsigned char *)text; *next; next++) {
		if (escapes && (*next < ' ' || *next > '~' || *next == '\\' || *next == '\''))
			end += sprintf(end, *next == '\n' ? "\\n" : "\\x%02x", *next);
		else if (*next == '\'')
			end = stpcpy(end, "'\\''");
		else
			*end++ = *next;
	}
	*end = '\'';
	return keep(quoted);
}

const char *shell_path(const char *path)
{
	char *quoted = alloc_zeroed(strlen(path) * 4 + 8, 1), *end = stpcpy(quoted, "\"");

	if (text_starts_with(path, "~/")) {
		end = stpcpy(end, "$HOME");
		path++;
	}
	while (*path) {
		bool is_braced = *path == '$' && path[1] == '{';
		size_t name = *path == '$' ? command_line_name_length(path + 1 + is_braced) : 0;

		/* One that is not set must not leave a path under the root. */
		if (name && (!is_braced || path[2 + name] == '}')) {
			end += sprintf(end, "${%.*s:?}", (int)name, path + 1 + is_braced);
			path += 1 + name + 2 * is_braced;
			continue;
		}
		if (strchr("\"\\$`", *path))
			*end++ = '\\';
		*end++ = *path++;
	}
	*end = '"';
	return keep(quoted);
}

void shell_put_words(FILE *script, const json_t *words)
{
	each_item (word, (json_t *)words)
		fprintf(script, " %s", shell_word(json_string_value(word)));
}

void shell_put_heading(FILE *script, const char *title)
{
	fprintf(script, "\n# ---- %s\n", title);
}

void shell_put_comment(FILE *script, const char *format, ...)
{
	char text[LONGEST_COMMENT];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);

	AUTO_FREE char *line = text_printable(text, 0);

	fprintf(script, "# %s\n", line);
}
