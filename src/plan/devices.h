/* How a projection changes the time on files and on the network. A factor is NAN if no figure
 * tells. */
#pragma once

#include "plan/projection.h"

/* Sets the factors of file calls and of the network, once the others are set. */
void devices_set_factors(struct projection *projection);
/* The time in file calls that goes by a figure which only one of the two has. */
double devices_unmatched_s(const struct projection *projection, enum storage_supply supply);
/* What overlapped with other work at the source cannot outrun its device at the target. */
double devices_least_storage_s(const struct projection *projection);
double devices_least_network_s(const struct projection *projection);
