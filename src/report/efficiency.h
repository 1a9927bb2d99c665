/* What a job asked for against what it used, to end its output. */
#pragma once

#include "model/fingerprint.h"

void report_efficiency(const struct fingerprint *fingerprint, FILE *stream);
