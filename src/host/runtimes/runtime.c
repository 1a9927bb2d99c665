#include "host/runtimes/runtime.h"

char *runtime_operand(const struct words *arguments, const char *command,
		      const char *const take_value[])
{
	for (const char *word = command; word && (word = words_after(arguments, word));) {
		if (*word != '-')
			return alloc_string(word);
		if (text_is_in(word, take_value))
			word = words_after(arguments, word);
	}
	return NULL;
}

const char *container_view_option(const struct container_view *view, const char *option)
{
	array_each (command, &view->commands) {
		const char *value = words_after(command, words_find(command, option));

		if (value)
			return value;
	}
	return NULL;
}

void container_view_free(struct container_view *view)
{
	array_each (command, &view->commands)
		words_free(command);
	array_free(&view->commands);
}

void runtime_put_word(FILE *script, const char *word)
{
	AUTO_FREE char *quoted = text_script_word(word);

	fprintf(script, " %s", quoted);
}

void runtime_put_options(FILE *script, const struct container_launch *launch)
{
	array_each (option, &launch->options)
		runtime_put_word(script, *option);
}
