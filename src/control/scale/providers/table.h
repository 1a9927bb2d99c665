/* All providers, and the `provider` section of the config. */
#pragma once

#include "control/scale/providers/provider.h"
#include "model/schema/declare.h"

#include "control/scale/providers/table.def"

extern struct variant_table provider_table;
