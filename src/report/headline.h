/* What every report says first. The caller frees each `char *`, which has users' text in it. */
#pragma once

#include "model/legacy.h"

char *headline_verdict(const json_t *fingerprint);
/* How long it ran, where, and how it ended. */
char *headline_outcome(const json_t *fingerprint);
/* What that part of the budget is, in a few words. `fingerprint` may be NULL. */
char *headline_meaning(const json_t *fingerprint, enum part part);
