#include "control/scale/providers/provider.h"

#include <string.h>

static const struct provider_kind *const kinds[] = {&local_provider, &slurm_provider,
						    &kubernetes_provider, &commands_provider};

const struct provider_kind *provider_kind_named(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(kinds); i++)
		if (!strcmp(kinds[i]->name, name))
			return kinds[i];
	return NULL;
}

bool provider_run(const struct provider *provider, json_t *words, const char *input,
		  struct error *error)
{
	AUTO_FREE char *answer = pool_ask(provider->settings, words, input, error);

	return answer;
}

char *provider_script(const json_t *words)
{
	char *text = NULL;
	size_t size;
	FILE *script = alloc_checked(open_memstream(&text, &size));

	fputs("#!/bin/sh\nexec", script);
	pool_write_words(words, script);
	fputc('\n', script);
	fclose(script);
	return text;
}
