/* The words of a digest. */
#pragma once

#include "store/digests/digests.h"

/* The digest has at least one item. */
char *digest_subject(const struct digest *digest);
/* `folder` is the store, for the commands that the text suggests. */
char *digest_body(const struct digest *digest, const char *folder);

#define HOURS_TEXT(hours) digest_hours((char[UNITS_TEXT_BYTES]){0}, hours)

/* Core-hours in a sentence, as in 1,240 or 0.35. */
const char *digest_hours(char *text, double hours);
