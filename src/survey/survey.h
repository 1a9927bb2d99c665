/* Measures the part of this machine that this process is allowed to use. */
#pragma once

#include "model/target.h"

#define SURVEY_MOST_FOLDERS 6

struct survey_settings {
	const char *name; /* NULL for the host's */
	const char *peer; /* a command that runs another on a second node, or NULL */
	ARRAY(const char *) folders, hosts;
	bool is_quick;
	double nodes, price_per_hour, watts; /* from the command line, or NAN */
	void (*progress)(const char *subject, double share_done);
};

/*
 * Fills in a target from target_init. It can fail only before the benchmarks begin: a figure that
 * cannot be measured stays null, with a reason.
 */
bool survey_run(const struct survey_settings *settings, struct target *target, struct error *error);
