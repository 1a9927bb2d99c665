/* The first lines of every report. The caller frees each text, which may hold users' text. */
#pragma once

#include "model/fingerprint.h"

char *headline_verdict(const struct fingerprint *fingerprint);
/* How long it ran, where, and how it ended. */
char *headline_outcome(const struct fingerprint *fingerprint);
/* A few words on that part of the time budget. `fingerprint` may be NULL. */
char *headline_describe_part(const struct fingerprint *fingerprint, enum part part);
