/* The report for a terminal: verdict, budget, findings, then the details that fit on one screen. */
#pragma once

#include "model/fingerprint.h"

/* `saved_as` is the profile's path, to be mentioned at the end, or NULL. */
void report_text(const struct fingerprint *fingerprint, const char *saved_as, FILE *stream);
/* The same in two steps, for a report that is made before the profile has its path. */
char *report_text_draft(const struct fingerprint *fingerprint, bool is_saved, FILE *stream);
void report_text_print_draft(const char *draft, const char *saved_as, FILE *stream);
