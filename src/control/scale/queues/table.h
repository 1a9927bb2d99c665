/* All queues, and the `queue` section of the config. */
#pragma once

#include "control/scale/queues/queue.h"

extern struct variant_table queue_table;
