/* The event loop that the controllers share: a timer, signals and the metrics endpoint. */
#pragma once

#include "control/context.h"
#include "formats/scrape.h"

struct control_options {
	const char *config, *state_folder, *metrics_address, *token_path;
	double duration_s; /* INFINITY to run until a signal arrives */
	struct control_context *context;
};

struct control_hooks {
	void *argument;
	/* Returns the time until it should be called again. */
	double (*tick)(void *argument);
	void (*reload)(void *argument); /* called at SIGHUP; may be NULL */
	void (*add_metrics)(void *argument, struct metric_set *set);
	bool ticks_at_child_exit;
};

/* Call this first, so that no signal can end whorl between changing a limit and restoring it. */
void control_block_signals(void);
/* Raises the limit on open files, since each container and each client takes some. */
void control_raise_file_limit(void);
/* Gives a child the original limit, before its exec. */
void control_restore_file_limit(void);
/* Runs until SIGTERM, SIGINT, SIGQUIT or the duration. Fails only before the first tick. */
bool control_run(const struct control_options *options, const struct control_hooks *hooks,
		 struct error *error);
