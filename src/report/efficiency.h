/* What a job requested compared with what it used, for the end of its output, as seff gives. */
#pragma once

#include "model/fingerprint.h"

void report_efficiency(const struct fingerprint *fingerprint, FILE *stream);
