/* Other rules subtract this cost, so that the same time is not reported twice. */
#pragma once

#include "analysis/findings/diagnosis.h"

/* The wall time that serial phases lose. */
double serial_phases_cost_s(const struct diagnosis *job);
