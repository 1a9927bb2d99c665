/* What the controllers share: their options, their timer, signals and metrics. */
#pragma once

#include "control/state.h"
#include "formats/scrape.h"

struct control_options {
	const char *config, *state_folder, *metrics_address, *token_path;
	bool is_dry, logs_json;
	double duration_s; /* INFINITY for until a signal */
};

struct control_hooks {
	void *context;
	/* Gives the time to the next call. */
	double (*tick)(void *context);
	void (*reload)(void *context); /* may be NULL */
	void (*add_metrics)(void *context, struct metric_set *set);
};

/* Holds signals back from here on, so that none ends whorl between a change and its undoing. */
void control_prepare(const struct control_options *options);
/* For a descriptor or more for each container and client. The second is for a job, before exec. */
void control_allow_many_files(void);
void control_allow_usual_files(void);
/* Returns at a signal, or after the duration. Fails only before the first tick. */
bool control_run(const struct control_options *options, const struct control_hooks *hooks,
		 struct error *error);
