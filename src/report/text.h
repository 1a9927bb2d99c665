/* The report for a terminal: verdict, budget, findings, then the details that fit on one screen. */
#pragma once

#include "model/fingerprint.h"

/* `saved_as` is the profile's path, to be mentioned at the end, or NULL. */
void report_text(const struct fingerprint *fingerprint, const char *saved_as, FILE *stream);
