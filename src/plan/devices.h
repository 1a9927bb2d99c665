/* How storage and network time change on the target. A factor is NAN if figures are missing. */
#pragma once

#include "plan/projection.h"

/* Sets the factors of file calls and of the network, once the others are set. */
void devices_set_factors(struct projection *projection);
/* The time in file calls that depends on a figure which only one of the targets has. */
double devices_unmatched_s(const struct projection *projection, enum storage_supply supply);
/* Lower bounds on the run time: even overlapped transfers cannot outrun the target's devices. */
double devices_least_storage_s(const struct projection *projection);
double devices_least_network_s(const struct projection *projection);
