/* Shows a job again and again until it has ended. */
#pragma once

#include "cli/job_choice.h"

struct watch {
	struct job_choice *choice; /* with its operands */
	bool is_text_on_stdout;	   /* so a heading or a cleared screen may precede each report */
	bool (*show)(const char *profile, void *context, struct error *error);
	void *context;
};

/* It also waits for a job that is pending, or between two steps. */
bool watch_job(const struct watch *watch, const struct command *command, struct error *error);
