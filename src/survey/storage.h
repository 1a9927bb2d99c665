/* The speeds of a file system, as one thread of a job sees them. */
#pragma once

#include "survey/readings.h"

/* Whether files can be made there. */
bool storage_check(const char *folder, struct error *error);
/* Adds a row to the target's storage. Its files are unlinked before any signal can end it. */
void storage_survey(struct target *target, const char *folder, double until_s);
