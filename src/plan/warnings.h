/* What a user should know before trusting a prediction. */
#pragma once

#include "plan/predictor.h"
#include "plan/results.h"

void warnings_add(struct result_note_list *notes, const struct planned_run *run,
		  const struct target *target, const struct predict_options *options,
		  const struct time_estimate *estimate);
