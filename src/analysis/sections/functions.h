/* The fingerprint's `functions` and `stacks`. */
#pragma once

#include "analysis/code/code_profile.h"

void describe_functions(const struct code_profile *code, struct fingerprint *out);
