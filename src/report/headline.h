/* What every report says first. The caller frees each `char *`, which has users' text in it. */
#pragma once

#include "model/fingerprint.h"

char *headline_verdict(const struct fingerprint *fingerprint);
/* How long it ran, where, and how it ended. */
char *headline_outcome(const struct fingerprint *fingerprint);
/* What that part of the budget is, in a few words. `fingerprint` may be NULL. */
char *headline_meaning(const struct fingerprint *fingerprint, enum part part);
