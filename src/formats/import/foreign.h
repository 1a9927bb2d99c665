/* Formats that people try, and that have too little in them or that whorl does not read. */
#pragma once

#include "base/error.h"

/* If the text is one of them, sets the error to its name and to what to import instead. */
bool foreign_name(const char *text, struct error *error);
/* The same for bytes that are not text, which it always has a name for. Returns false. */
bool foreign_refuse_bytes(const char *bytes, struct error *error);
