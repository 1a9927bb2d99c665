/* A program may build a path at run time, so a pilot or a trial also runs under Landlock. */
#pragma once

#include "deploy/planner/plan.h"

void confinement_write(const struct plan *plan, FILE *script);
void confinement_write_cleanup(const struct plan *plan, FILE *script);
