/* What bound a job's threads to the CPUs for which they queue, and how to undo that. */
#pragma once

#include "analysis/findings/diagnosis.h"

/* Sets `advice`, and `change` if variables undo the binding. */
void binding_advise(const struct diagnosis *job, struct fingerprint_finding *out);
/*
 * Copies of a program that binds its own threads all begin at the first CPU, so with fewer threads
 * they would leave the others idle. Adds to the advice and the change, if that is so.
 */
void binding_add_release(const struct diagnosis *job, struct fingerprint_finding *out);
