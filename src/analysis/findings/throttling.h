/* Throttled time is run-queue wait too, so the rule for that must know of it. */
#pragma once

#include "model/fingerprint.h"

/* Whether a cgroup's CPU quota explains the run-queue wait. */
bool job_is_throttled(const struct fingerprint *fingerprint);
