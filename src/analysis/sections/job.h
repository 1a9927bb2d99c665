/* The batch job that the recording is a part of, and what that job requested. */
#pragma once

#include "model/fingerprint.h"
#include "model/profile.h"

const struct fingerprint_job *describe_job(const struct profile *profile, struct fingerprint *out);
