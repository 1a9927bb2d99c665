/* Corrects predictions by the model's errors on jobs that ran on both machines. */
#pragma once

#include "plan/time_model.h"

/* Jobs with similar features are likely to have similar errors. */
struct job_features {
	double shares[TIME_COMPONENTS], log_cores, log_wall;
};

struct observed_error {
	const struct target *source, *target;
	const char *job; /* must outlive it */
	struct job_features features;
	double error; /* the logarithm of the true time over the predicted one */
};

typedef ARRAY(struct observed_error) observation_list;

struct job_features job_features_of(const struct critical_path *path);
/* Call this once before calibration_apply. */
void calibration_sort(observation_list *observations);
/* `job` may be NULL. */
void calibration_apply(const observation_list *observations, const struct baseline *baseline,
		       const char *job, const struct target *target,
		       struct time_estimate *estimate);
