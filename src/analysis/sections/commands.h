/* The steps of a script, pipe or workflow. */
#pragma once

#include "analysis/facts/process_class.h"
#include "model/fingerprint.h"

void describe_commands(const struct profile *profile, const struct process_class *processes,
		       const char *const *programs, struct fingerprint *out);
