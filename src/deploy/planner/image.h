/* Chooses the image: the one that the job names, one to build, or the best in the catalog. */
#pragma once

#include "deploy/planner/plan.h"

struct plan_container choose_container(const struct plan_candidate *on, int gpus,
				       struct plan_notes *notes);
