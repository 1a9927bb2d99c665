/* The folders in which a user's profiles lie while they are written. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/*
 * Makes the best one: WHORL_SPOOL, or one that is outside the current folder, has room, and is on
 * a disk. `fallback` is the profile's own folder.
 */
char *spools_choose(uid_t owner, const char *fallback, struct error *error);
/* Calls `visit` with each that exists. `fallback` may be NULL. */
void spools_each(uid_t owner, const char *fallback, void (*visit)(const char *spool, void *context),
		 void *context);
/* Removes the spool from the fallback folder, if it is empty. */
void spools_remove_fallback(uid_t owner, const char *fallback);
