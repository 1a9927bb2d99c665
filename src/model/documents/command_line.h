/* Commands as people type them. No shell sees them, so what needs one is refused. */
#pragma once

#include "model/fingerprint.h"

/* Splits at spaces, minding quotes and backslashes. Returns a list, or NULL with the reason. */
json_t *command_line_split(const char *line, const char **flaw);
/* The length of the name of a variable at the start of the text, or 0. */
size_t command_line_name_length(const char *text);
/* The length of a ${NAME} there, or 0. */
size_t command_line_reference_length(const char *text);
/* Replaces each ${NAME} that `values` has. The others stay, and are added to `unknown`, if given.
 */
char *command_line_fill(const char *word, const json_t *values, json_t *unknown);
/* For exec. The caller frees the vector; its texts are the list's. */
char **command_line_vector(const json_t *words);
