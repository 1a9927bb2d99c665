/* What `whorl doctor` prints. */
#pragma once

#include "model/legacy.h"

/* `checks` is the command's JSON output. */
void report_checks(const json_t *checks, FILE *stream);
