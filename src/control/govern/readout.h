/* What is shown of a container. */
#pragma once

#include "control/govern/member.h"
#include "formats/metrics.h"

void readout_add_metrics(const struct member *member, struct metric_set *set);
/* Of all the time that it was governed. */
void readout_log_summary(const struct member *member);
