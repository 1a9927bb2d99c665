/* The command lines of a queue's and a provider's own programs. */
#pragma once

#include "base/text_list.h"
#include "control/scale/settings.h"

/* Takes over the words, and gives up on a command that hangs. `input` is a text, or NULL. The
 * output is NULL after a failure. */
char *pool_ask(const struct pool_settings *settings, json_t *words, const char *input,
	       struct error *error);
/* The same for a list, which it takes over. */
char *pool_run(const struct pool_settings *settings, text_list command, const char *input,
	       struct error *error);
text_list pool_options(const json_t *section);
/* Appends those of a key, if the section has it. Returns `words`. */
json_t *pool_add_words(json_t *words, const json_t *section, const char *key);
/* For sh, each with a space in front. */
void pool_write_words(const json_t *words, FILE *script);
