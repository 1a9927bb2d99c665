/* A run's row in a library. A profile keeps a copy, since an analysis takes a hundred times as
 * long. */
#pragma once

#include "compare/signature.h"
#include "model/profile_writer.h"

struct summary_column {
	const char *key;
	const char *alias; /* as in the heading of the text */
	bool is_text;
	const char *source; /* the fingerprint's key, where it is a copy */
};

extern const struct summary_column summary_columns[];
extern const size_t summary_column_count;

struct summary {
	json_t *row;
	struct signature signature;
};

struct summary summary_of(const json_t *fingerprint);
/* Does nothing if the profile cannot be written, and it is then analysed whenever it is listed. */
void summary_store(struct profile_writer *writer, const json_t *fingerprint);
/* False if the file has none of this version, for whatever reason. */
bool summary_fetch(const char *profile, struct summary *summary);
/* Adds to the row what a site's accounts need, which few listings do. */
bool summary_fetch_usage(const char *profile, struct summary *summary);
