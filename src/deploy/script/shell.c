#include "deploy/script/shell.h"

#include <stdarg.h>
#include <string.h>

#include "base/text.h"
#include "model/command_line.h"
#include "model/schema/document.h"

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

const char *shell_word(const char *text)
{
	return keep(text_script_word(text));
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
