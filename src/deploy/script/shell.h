/* Quotes users' text for a Bash script, so that neither Bash nor a scheduler interprets it. */
#pragma once

#include "base/text.h"
#include "base/text_list.h"

/* A result of these two stays valid for the next seven calls. */
const char *shell_word(const char *text);
/* For a path in the site file, in which $NAME is expanded when the job runs. */
const char *shell_path(const char *path);
/* Writes each word after a space. */
void shell_put_words(FILE *script, const text_list *words);
/* Starts a new section of the script. */
void shell_put_heading(FILE *script, const char *title);
#define shell_put_comment(script, ...) text_print_line(script, "# " __VA_ARGS__)
