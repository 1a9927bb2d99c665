/* The result of `whorl predict` for one run and one target. */
#pragma once

#include "plan/predictor.h"
#include "plan/results.h"

/* The target must have passed predictor_check_target. */
struct prediction predict_run(const struct predictor *predictor, const struct planned_run *run,
			      const struct target *target);
