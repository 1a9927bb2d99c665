/* Users' text in a Bash script, where it stays text, also to a scheduler that reads the script. */
#pragma once

#include "model/legacy.h"

/* Each result lasts until the next call but seven. */
const char *shell_word(const char *text);
/* A site's path, in which $NAME is a variable of the job's. */
const char *shell_path(const char *path);
/* Each word of a list, which may be NULL, after a space. */
void shell_put_words(FILE *script, const json_t *words);
/* Sets a part of the script off from the last. */
void shell_put_heading(FILE *script, const char *title);
void shell_put_comment(FILE *script, const char *format, ...) __attribute__((format(printf, 2, 3)));
