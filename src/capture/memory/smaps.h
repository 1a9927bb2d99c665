/* Reads smaps_rollup where the footprint is in doubt. That walks page tables, so it is rationed. */
#pragma once

#include "capture/cpu_limit.h"
#include "capture/memory/footprint.h"

/* At each tick. A doubt that lasts from one to the next goes into the footprint's upper bound. */
void smaps_resolve_uncertainty(struct footprint *footprint, struct cpu_limit *cpu_limit);
