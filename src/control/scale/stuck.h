/* Tasks that wait beside an idle worker which has their cores and memory. They lack something else,
 * such as a GPU, disk or a feature, so workers are neither kept nor added for them. */
#pragma once

#include "control/scale/census.h"
#include "control/scale/settings.h"

/* Takes them out of the census. `known` is kept from cycle to cycle, and begins as NULL. */
void stuck_pass_over(json_t **known, const struct pool_settings *settings, struct census *census);
