/* The parts of a target that are read from the system and need no benchmark. */
#pragma once

#include "host/machine.h"
#include "model/target.h"

/* Counts only the cores and memory that this process may use. */
void inventory_read(struct target *target, const struct machine *machine);
