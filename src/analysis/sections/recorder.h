/* What the recorder itself used, and what it skipped to stay within its limits. */
#pragma once

#include "model/fingerprint.h"
#include "model/profile.h"

void describe_recorder(const struct profile *profile, struct fingerprint *out);
