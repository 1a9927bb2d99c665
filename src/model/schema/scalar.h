/* Single values of a typed document: which are valid, and how users may write them. */
#pragma once

#include "model/json.h"
#include "model/schema/schema.h"

struct scalar_type {
	const char *name;	 /* on a reference page */
	const char *expectation; /* follows "must be" */
	const char *remedy;
};

extern const struct scalar_type scalar_types[SCHEMA_IGNORED + 1];

/* Whether they differ only in letter case, or in having '-', '_' or ' ' between words. */
bool scalar_is_same_word(const char *a, const char *b);
/* Each stores the value in `item`, or returns false if it is not one of the key's type. */
bool scalar_from_text(const struct schema_key *key, void *item, const char *text);
bool scalar_from_json(const struct schema_key *key, void *item, const json_t *json);
/* What a value of the key must be, with the names of a choice. */
char *scalar_expectation(const struct schema_key *key);
