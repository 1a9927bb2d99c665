/* The last thing that a recorder does to its profile. */
#pragma once

#include "base/user.h"
#include "model/fingerprint.h"
#include "model/libraries.h"
#include "model/profile_writer.h"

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
/*
 * A quicker way for a recorder that still has its profile open, and has nothing else left to do. If
 * the analysis needs more than `spare_bytes`, this returns NULL or ends the process, and
 * finalize_profile must follow.
 */
struct fingerprint *finalize_in_recorder(struct profile_writer *writer, const char *path,
					 const struct user *owner,
					 const struct libraries *libraries, int64_t spare_bytes);
