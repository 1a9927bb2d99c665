/* Tells a job with nothing to fix from one that could not be checked. */
#pragma once

#include "model/fingerprint.h"
#include "model/profile.h"

/* Sets `healthy`, once the findings are known. */
void describe_health(const struct profile *profile, struct fingerprint *out);
