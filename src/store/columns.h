/* The columns of `whorl list` and `whorl jobs`: their names, conditions on them, and their order.
 */
#pragma once

#include "compare/condition.h"
#include "model/schema/schema.h"

struct column_alias {
	const char *name, *key;
};

/* The columns are the keys of the schema that hold one text or number. */
struct column_set {
	const struct schema *(*schema)(void);
	const struct column_alias *aliases; /* end at one without a name */
	const char *command, *row_name;	    /* for messages */
};

/* A condition on a column. It points into the text that it was parsed from. */
struct column_filter {
	const struct schema_key *column;
	struct condition condition;
	double amount;
	char date[32]; /* a prefix of an ISO 8601 time; empty unless the column is a time */
};

bool column_is_single(const struct schema_key *key);
bool column_is_text(const struct schema_key *column);
bool column_is_time(const struct schema_key *column);
/* Finds a column by its key or its alias, in any letter case. */
const struct schema_key *column_find(const struct column_set *set, const char *name,
				     struct error *error);
/* Each gives NULL or NAN for a column of the other type. */
const char *column_text(const struct schema_key *column, const void *row);
double column_number(const struct schema_key *column, const void *row);

bool column_parse_filter(const struct column_set *set, struct column_filter *filter,
			 const char *text, struct error *error);
/* A row in which the column is null fails, unless the condition is != on a text. */
bool column_passes(const struct column_filter *filter, const void *row);
/* Compares two cells, each a text or a number. `direction` is 1 or -1, and nulls come last. */
int column_order(const char *first_text, double first, const char *second_text, double second,
		 int direction);
