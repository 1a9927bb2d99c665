/* Matches a row's tokens to columns when some cells contain the separator. */
#pragma once

#include "base/text_index.h"
#include "formats/import/dialect.h"

enum match_result {
	MATCH_CERTAIN,
	MATCH_LIKELY,	 /* another match puts the separator in a less likely column */
	MATCH_AMBIGUOUS, /* two matches are equally likely */
	MATCH_NONE,
};

/* All zeroes is an empty one. */
struct column_matcher {
	size_list firsts;     /* the result: each column's first token, then the token count */
	size_t chosen, rival; /* if not certain: two columns that could hold the separator */
	bool has_learned;
	struct text_index known_words; /* users, partitions and so on from exact rows */
};

/* Whether the row has exactly one valid token for each column. */
bool match_is_exact(const struct dialect *dialect, const struct cells *cells);
/* Whether its first tokens look like the start of a row. */
bool match_starts_row(const struct dialect *dialect, const struct cells *cells);
enum match_result match_columns(struct column_matcher *matcher, const struct dialect *dialect,
				const struct cells *cells);
/* Remembers the known words of an exact row. */
void matcher_learn(struct column_matcher *matcher, const struct dialect *dialect,
		   const struct cells *cells);
void matcher_free(struct column_matcher *matcher);
