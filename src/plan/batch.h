/* A schedule for many jobs on the targets' nodes. */
#pragma once

#include "plan/goal.h"
#include "plan/predictor.h"
#include "plan/results.h"

/* Assigns all of the predictor's runs. No two jobs share a node at the same time. */
struct batch_schedule place_batch(const struct predictor *predictor, const struct goal *goal);
