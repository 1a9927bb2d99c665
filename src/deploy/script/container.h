/* Translates a plan for its container runtime. */
#pragma once

#include "deploy/planner/plan.h"

/* Writes the words that run a command in the container. */
void container_write_start(const struct plan *plan, FILE *script);
