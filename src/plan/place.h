/* Which target is best for one job. */
#pragma once

#include "plan/goal.h"
#include "plan/predict.h"

/* Ranks the offered targets for the predictor's first run. */
struct target_ranking place_one(const struct predictor *predictor, const struct goal *goal);
