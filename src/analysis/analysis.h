/* From a profile's facts to its fingerprint. */
#pragma once

#include "model/legacy.h"
#include "model/libraries.h"
#include "model/profile.h"

json_t *analysis_fingerprint(const struct profile *profile, const struct libraries *libraries);
/* Also gives what each rank, thread or program did in each bin, which no fingerprint holds. */
json_t *analysis_with_lanes(const struct profile *profile, const struct libraries *libraries,
			    json_t **lanes);
bool analysis_is_profile(const char *path);
/* The file holds a profile or a fingerprint. */
json_t *analysis_load(const char *path, const struct libraries *libraries, struct error *error);
/* The same, with the site's table of libraries. */
json_t *analysis_load_at_site(const char *path, struct error *error);
/* The file may also hold a list of fingerprints. */
bool analysis_load_each(const char *path, const struct libraries *libraries, legacy_visitor *visit,
			void *context, struct error *error);
/* For what a fingerprint cannot stand in for. The error says what the file is instead. */
bool analysis_need_profile(const char *path, struct error *error);
