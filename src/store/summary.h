/* A run's row in `whorl list`. A profile stores a copy, because analysis takes 100 times longer. */
#pragma once

#include "compare/signature.h"
#include "model/profile_writer.h"

#include "model/schema/declare.h"

#include "store/summary.def"

struct run_summary {
	struct run_row row;
	struct signature signature;
	unsigned position;	 /* scratch space for a stable sort */
	struct run_usage *usage; /* NULL unless it was asked for, since few listings need it */
};

struct run_summary *summary_of(const struct fingerprint *fingerprint, bool with_usage);
/* Does nothing if the profile cannot be written. Each listing then analyses the profile. */
void summary_store(struct profile_writer *writer, const struct fingerprint *fingerprint);
/* Adds to a batch script's profile what the merge of all `profiles` of its job has shown. */
void summary_store_verdict(struct profile_writer *script, const struct fingerprint *job,
			   size_t profiles);
/* NULL if the profile has no readable summary of this version. */
struct run_summary *summary_read_stored(const char *path, bool with_usage);
void summary_free(struct run_summary **summary);

/* A column is a key of run_row_schema(). Each gives NULL or NAN for a column of the other type. */
const char *summary_text(const struct run_summary *run, const struct schema_key *column);
double summary_number(const struct run_summary *run, const struct schema_key *column);
#define COLUMN_IS(column, member) ((column)->offset == offsetof(struct run_row, member))
