/* Chooses the ranks and threads, and the nodes and CPUs to request for them. */
#pragma once

#include "deploy/planner/plan.h"

struct plan_layout choose_layout(const struct plan_candidate *on, struct plan_notes *notes);
