/* Chooses whether to bind ranks to cores. */
#pragma once

#include "deploy/planner/plan.h"

struct plan_binding choose_binding(const struct plan_candidate *on,
				   const struct plan_layout *layout, struct plan_notes *notes);
