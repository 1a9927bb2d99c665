/* Commands as people type them. No shell sees them, so what needs one is refused. */
#pragma once

#include "base/text_list.h"

/* Splits at spaces, minding quotes and backslashes. Free `words` whatever the outcome. */
bool command_line_split(const char *line, text_list *words, const char **flaw);
/* The length of the name of a variable at the start of the text, or 0. */
size_t command_line_name_length(const char *text);
/* The length of a ${NAME} there, or 0. */
size_t command_line_reference_length(const char *text);
