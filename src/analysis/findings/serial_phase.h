/* Other rules subtract this cost, so that the same time is not reported twice. */
#pragma once

#include "model/fingerprint.h"

/* The wall time that serial phases lose. `serial_s` gets their total length. */
double serial_phases_cost_s(const struct fingerprint *fingerprint, double *serial_s);
