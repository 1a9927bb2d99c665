/* The processes that a signal ended, and those of them that the OOM killer chose. */
#pragma once

#include "model/fingerprint.h"
#include "model/profile.h"

/* `most_bytes` is the most memory that the job can have held on one node. */
void describe_kills(const struct profile *profile, double most_bytes, struct fingerprint *out);
