/* The text of `whorl compare`, from its JSON. */
#pragma once

#include "model/legacy.h"

void changes_print(const json_t *result, FILE *stream);
/* One sentence on the run time, which the caller frees. */
char *changes_verdict(const json_t *baseline, const json_t *comparison);
/* Whether the row is large enough to be told of. */
bool change_is_notable(const json_t *change);
