/* A job reads files that are not among its `inputs` when it starts, which may be days after it was
 * planned. The script records which of them have changed since. */
#pragma once

#include "deploy/planner/plan.h"

void queue_watch_write(const struct plan *plan, FILE *script);
