/* What the recorder took for itself, and what its budgets made it leave out. */
#pragma once

#include "model/legacy.h"
#include "model/profile.h"

void describe_recorder(const struct profile *profile, json_t *fingerprint);
