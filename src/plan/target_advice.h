/* What a job should request on the target that was chosen for it. */
#pragma once

#include "plan/predictor.h"
#include "plan/results.h"

/*
 * For the best target of the ranking. If there is none, the result's `target` is NULL.
 * `fingerprint` is that of the predictor's only run.
 */
struct size_advice advice_for_target(const struct predictor *predictor,
				     const struct target_ranking *placement,
				     const struct fingerprint *fingerprint);
