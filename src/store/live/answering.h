/* The helper of a running recording: it keeps the summary up to date, and answers requests. */
#pragma once

#include "base/user.h"
#include "model/libraries.h"

/* The time until the next summary. `cost_s` is the CPU time that the last one took. */
double answering_summary_interval_s(double age_s, double nodes, double cost_s);
/* Talks to the recorder on standard input, and returns only on failure. */
void answering_run(const char *spooled, const struct user *owner,
		   const struct libraries *libraries);
