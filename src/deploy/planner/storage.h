/* Chooses whether the working folder moves to node-local storage. */
#pragma once

#include "deploy/planner/plan.h"

/* NULL if it stays where it is. */
const struct site_storage *choose_storage(const struct plan_candidate *on,
					  const struct plan_layout *layout,
					  struct plan_notes *notes);
