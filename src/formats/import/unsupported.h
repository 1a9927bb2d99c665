/* Recognises formats that users may try to import, so that the error can suggest another. */
#pragma once

#include "base/error.h"

/* If the text is in such a format, sets the error and returns true. */
bool unsupported_identify(const char *text, struct error *error);
/* Sets the error for a binary file, and returns false. */
bool unsupported_refuse_binary(const char *bytes, struct error *error);
