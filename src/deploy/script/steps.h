/* The steps, each behind its launcher, the recorder and the container runtime. */
#pragma once

#include "deploy/planner/plan.h"

void steps_write(const struct plan *plan, FILE *script);
