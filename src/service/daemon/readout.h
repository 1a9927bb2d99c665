/* The board as metrics. */
#pragma once

#include "formats/metrics.h"
#include "service/daemon/board.h"

/* Looks up users' names, which may block. */
void readout_add(const struct board *board, struct metric_set *set);
