/* Plans the job on each partition that it may use, and picks one. */
#pragma once

#include "deploy/planner/plan.h"

/* The error number is ERANGE if no partition meets the job's deadline or budget. */
bool plan_make(struct plan *plan, const struct plan_request *request, struct error *error);
