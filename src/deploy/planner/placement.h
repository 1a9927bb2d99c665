/* Chooses the partition: by prediction if the job has run before, or else the first that fits. */
#pragma once

#include "deploy/planner/plan.h"

/*
 * There is one draft for each partition, and at least one. Returns the chosen one, which gets the
 * prediction and the reasons, or NULL.
 */
struct plan *choose_partition(struct plan drafts[], size_t count, struct error *error);
