/* One recording for all the tasks that a step has on this node, and one report for the step. */
#pragma once

#include "base/child.h"
#include "capture/recorder.h"

struct step_options {
	struct recorder_options recorder; /* its output is a folder, and absolute */
	char *const *command;
	bool reports, summarises; /* only a job's script summarises */
	bool is_in_jobs_folder; /* none was named, so nothing is written there while the job runs */
};

/* Tasks come through `socket`, which either listens or is connected. Returns when all have ended.
 */
void step_record(const struct step_options *options, int socket, bool listens);

/* Whether this process is one task of a step, and the options let it share a recording. */
bool step_can_join(const struct recorder_options *options);
/*
 * Runs the command as that task, and starts the recorder if no other task has. `joined` is false,
 * with nothing run, where it has to record by itself.
 */
bool step_run(const struct recorder_options *options, bool reports, char *const command[],
	      struct child *child, bool *joined, struct error *error);

/* Call it once the node's profile is in its folder. The step's last node prints the report. */
void step_report_if_last(const struct step_options *options, const struct batch_job *batch,
			 const char *path, FILE *stream);
/* Creates the file that the reporting node removes. Call it before the profile is delivered. */
void step_create_report_token(const struct step_options *options, const struct batch_job *batch,
			      bool has_first_task);
