/* Says which program and which functions made the calls that a finding is about. */
#pragma once

#include "analysis/findings/files/io_cost.h"

/* Sets the finding's `program` and `functions`, and adds them to its summary. */
void origin_describe(const struct io_cost *cost, struct fingerprint_finding *out);
