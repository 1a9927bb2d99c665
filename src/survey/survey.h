/* Measures this machine, as far as this process's allocation reaches. */
#pragma once

#include "base/array.h"
#include "model/legacy.h"

#define SURVEY_MOST_FOLDERS 6

struct survey_plan {
	const char *name; /* NULL for the host's */
	const char *peer; /* a command that runs another on a second node, or NULL */
	ARRAY(const char *) folders, hosts;
	bool is_quick;
	double nodes, price_per_hour, watts; /* as typed in, or NAN */
	void (*progress)(const char *subject, double share_done);
};

/* Returns a target. What cannot be measured is null in it, so this fails only before it begins. */
json_t *survey_run(const struct survey_plan *plan, struct error *error);
