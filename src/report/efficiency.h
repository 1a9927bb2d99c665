/* What a job asked for against what it used, to end its output. */
#pragma once

#include "model/legacy.h"

void report_efficiency(const json_t *fingerprint, FILE *stream);
