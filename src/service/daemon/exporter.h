/* Turns the metrics table into a set of metrics. */
#pragma once

#include "formats/metrics.h"
#include "service/daemon/metrics_table.h"

/* Looks up users' names, which may block. */
void readout_add(const struct metrics_table *metrics_table, struct metric_set *set);
