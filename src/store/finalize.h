/* The last thing that a recorder does to its profile. */
#pragma once

#include "base/user.h"
#include "model/fingerprint.h"
#include "model/libraries.h"

/*
 * Stores the profile's summary and checksum, and returns its fingerprint or NULL. A large profile
 * is analysed only if `wants_report`.
 */
struct fingerprint *finalize_profile(const char *path, const struct user *owner,
				     const struct libraries *libraries, bool wants_report,
				     struct error *error);
/* The same, for a caller that prints no report. */
void finalize_quietly(const char *path, const struct user *owner,
		      const struct libraries *libraries);
