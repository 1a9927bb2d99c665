#include "control/scale/tools.h"

#include <sys/mman.h>

#include "base/text.h"
#include "base/tool.h"
#include "model/command_line.h"

json_t *pool_add_words(json_t *words, const json_t *section, const char *key)
{
	json_array_extend(words, json_at(section, key));
	return words;
}

char *pool_ask(const struct pool_settings *settings, json_t *words, const char *input,
	       struct error *error)
{
	AUTO_JSON json_t *own = words;
	AUTO_FREE char **vector = command_line_vector(own);
	AUTO_CLOSE int text = memfd_create("input", MFD_CLOEXEC);
	AUTO_FREE char *text_path = alloc_printf("/proc/self/fd/%d", text), *answer = NULL;

	dprintf(text, "%s", input ?: "");
	return tool_run(&(struct tool){vector, settings->document.folder, text_path,
				       .answer = &answer, .is_apart = true,
				       .timeout_s = settings->command_timeout_s},
			error)
		       ? TAKE(answer)
		       : NULL;
}

void pool_write_words(const json_t *words, FILE *script)
{
	each_item (word, (json_t *)words) {
		AUTO_FREE char *quoted = text_shell_word(json_string_value(word));

		fprintf(script, " %s", quoted);
	}
}
