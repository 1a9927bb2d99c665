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

char *pool_run(const struct pool_settings *settings, text_list command, const char *input,
	       struct error *error)
{
	json_t *words = json_array();

	array_each (word, &command)
		json_array_append_new(words, json_string_nocheck(*word));
	text_list_free(&command);
	return pool_ask(settings, words, input, error);
}

text_list pool_options(const json_t *section)
{
	text_list options = {0};

	each_item (option, json_at(section, "options"))
		text_list_add(&options, json_string_value(option));
	return options;
}

void pool_write_words(const json_t *words, FILE *script)
{
	each_item (word, (json_t *)words) {
		AUTO_FREE char *quoted = text_shell_word(json_string_value(word));

		fprintf(script, " %s", quoted);
	}
}
