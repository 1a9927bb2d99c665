#include "deploy/script/shell.h"

#include <string.h>

#include "base/text.h"
#include "deploy/config/variables.h"

#define RESULTS 8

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
		struct variable_reference reference = variable_reference_at(path);
		AUTO_FREE char *name = reference.name;

		/* An unset variable must fail, and not leave a path directly under the root. */
		if (name && !reference.is_unclosed) {
			end += sprintf(end, "${%s:?}", name);
			path += reference.length;
			continue;
		}
		if (strchr("\"\\$`", *path))
			*end++ = '\\';
		*end++ = *path++;
	}
	*end = '"';
	return keep(quoted);
}

void shell_put_words(FILE *script, const text_list *words)
{
	array_each (word, words)
		fprintf(script, " %s", shell_word(*word));
}

void shell_put_heading(FILE *script, const char *title)
{
	fprintf(script, "\n# ---- %s\n", title);
}
