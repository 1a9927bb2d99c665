/* Which pieces of a row belong to which column, where cells have the separator in them. */
#pragma once

#include "formats/import/layout.h"

enum placing {
	PLACING_SURE,
	PLACING_LIKELY,	   /* another is possible, with the separator in a rarer place */
	PLACING_AMBIGUOUS, /* two are as likely */
	PLACING_NONE,
};

/* All zeroes is an empty one. */
struct placer {
	size_list firsts; /* the result: each column's first piece, and then the end of the last */
	size_t chosen, rival; /* unless it is sure: two columns that an extra separator fits */
	json_t *known_words;  /* the users, partitions and so on of rows that leave no doubt */
};

/* Whether the row has a piece for each column, which that column allows. */
bool placing_is_plain(const struct layout *layout, const struct cells *cells);
/* Whether it begins as a row does, whatever follows. */
bool placing_opens_row(const struct layout *layout, const struct cells *cells);
enum placing placing_find(struct placer *placer, const struct layout *layout,
			  const struct cells *cells);
/* Takes the words of a plain row as evidence. */
void placer_learn(struct placer *placer, const struct layout *layout, const struct cells *cells);
void placer_free(struct placer *placer);
