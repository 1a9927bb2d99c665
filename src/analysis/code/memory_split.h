/* Divides each function's computing into the budget's compute and memory parts. */
#pragma once

#include "analysis/code/code_profile.h"

/* It takes the times as sample_times_add leaves them. */
void memory_split(struct code_profile *code, const struct memory_bound *memory);
