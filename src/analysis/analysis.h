/* Turns a profile into its fingerprint. */
#pragma once

#include "analysis/code/code_profile.h"
#include "analysis/time/task_timelines.h"
#include "model/fingerprint.h"
#include "model/libraries.h"
#include "model/profile.h"

/* What is too large for a fingerprint. It borrows from the profile. */
struct analysis_details {
	struct task_timelines timelines; /* what each rank, thread or program did over time */
	struct code_profile code;	 /* the time in each call path */
};

struct fingerprint *analysis_fingerprint(const struct profile *profile,
					 const struct libraries *libraries);
struct fingerprint *analysis_with_details(const struct profile *profile,
					  const struct libraries *libraries,
					  struct analysis_details *details);
void analysis_details_free(struct analysis_details *details);
bool analysis_is_profile(const char *path);
/* The file holds a profile or a fingerprint. */
struct fingerprint *analysis_load(const char *path, const struct libraries *libraries,
				  struct error *error);
/* The same, with the table of libraries that libraries_load finds. */
struct fingerprint *analysis_load_default(const char *path, struct error *error);
/* The file may also hold a list of fingerprints. */
bool analysis_load_each(const char *path, const struct libraries *libraries,
			fingerprint_visitor *visit, void *context, struct error *error);
/* For commands that need a profile. The error says what the file is instead. */
bool analysis_need_profile(const char *path, struct error *error);
