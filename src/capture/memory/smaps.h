/*
 * Reads smaps_rollup when the footprint is uncertain. That walks the page tables, so it is
 * rate-limited.
 */
#pragma once

#include "capture/cpu_limit.h"
#include "capture/memory/footprint.h"

/*
 * Call it at each tick. Uncertainty that lasts from one tick to the next raises the footprint's
 * upper bound.
 */
void smaps_resolve_uncertainty(struct footprint *footprint, struct cpu_limit *cpu_limit);
