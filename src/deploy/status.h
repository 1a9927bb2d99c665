/* The status of a run, as `whorl deploy --status` prints it. */
#pragma once

#include "deploy/runs/run_folder.h"

enum deployed_state {
	RUN_STATE_UNSUBMITTED,
	RUN_STATE_QUEUED,
	RUN_STATE_RUNNING,
	RUN_STATE_COMPLETED,
	RUN_STATE_FAILED,
	RUN_STATE_TIMED_OUT,
	RUN_STATE_CANCELLED,
	RUN_STATE_MOVED,
	RUN_STATE_LOST,
	RUN_STATE_UNKNOWN,
};

struct run_status {
	const struct run_folder *run;
	enum deployed_state state;
	bool has_profile;
	double wall_s; /* of the steps, without staging */
	double prediction_error;
	enum part bound;
};

/* Asks the scheduler if the run has not ended. */
struct run_status status_of(struct run_folder *run);
json_t *status_to_json(const struct run_status *status);
void status_print(const struct run_status *status, FILE *stream);
