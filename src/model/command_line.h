/* Commands as people type them. No shell sees them, so what needs one is refused. */
#pragma once

#include "base/text_list.h"
#include "model/json.h"

/* Splits at spaces, minding quotes and backslashes. Free `words` whatever the outcome. */
bool command_line_split(const char *line, text_list *words, const char **flaw);
/* The length of the name of a variable at the start of the text, or 0. */
size_t command_line_name_length(const char *text);
/* The length of a ${NAME} there, or 0. */
size_t command_line_reference_length(const char *text);
/* Replaces each ${NAME} that `values` has. The others stay, and are added to `unknown`, if given.
 */
char *command_line_fill(const char *word, const json_t *values, json_t *unknown);
/* For exec. The caller frees the vector; its texts are the list's. */
char **command_line_vector(const json_t *words);
