/* Messages on standard error. Control characters in them are escaped. */
#pragma once

#include "base/error.h"

void log_error(const struct error *error);
void log_warning(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* A step that whorl took for the user, which belongs in a log too. */
void log_note(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Reports the progress of long work, but only to a terminal. */
void log_progress(const char *format, ...) __attribute__((format(printf, 1, 2)));
