/* Turns the metrics table into a set of metrics. */
#pragma once

#include "formats/metrics.h"
#include "service/daemon/metrics_table.h"

/* Looks up users' names, which may block. */
void exporter_add_metrics(const struct metrics_table *table, struct metric_set *set);
