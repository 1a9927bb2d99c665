/* A short run to plan from, for a job that has never run. */
#pragma once

#include "deploy/planner/plan.h"

/* Waits for it. The next history_load finds it. */
bool pilot_run(const struct plan_request *wanted, struct error *error);
