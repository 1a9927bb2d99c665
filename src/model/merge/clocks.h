/* Finds by how much each node's clock is ahead of the first node's. */
#pragma once

#include "model/merge/input.h"

/* Sets each input's `clock_lead_ns`. A clock is corrected only if the evidence contradicts it. */
void clocks_compare(merge_input_list *inputs, int node_count);
