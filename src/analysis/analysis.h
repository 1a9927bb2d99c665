/* Turns a profile into its fingerprint. */
#pragma once

#include "analysis/time/task_timelines.h"
#include "model/fingerprint.h"
#include "model/libraries.h"
#include "model/profile.h"

struct fingerprint *analysis_fingerprint(const struct profile *profile,
					 const struct libraries *libraries);
/* Also gives what each rank, thread or program did over time, which no fingerprint holds. */
struct fingerprint *analysis_with_timelines(const struct profile *profile,
					    const struct libraries *libraries,
					    struct task_timelines *timelines);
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
