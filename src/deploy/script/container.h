#pragma once

#include "deploy/choices/plan.h"

/* Writes the words that run a command in the plan's container. */
void container_write_start(const struct plan *plan, FILE *script);
