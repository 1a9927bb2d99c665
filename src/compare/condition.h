/* Conditions as users type them, such as wall_s>10% or bound=io, and the units of their keys. */
#pragma once

#include "base/error.h"
#include "base/units.h"

extern const char *const unit_names[];

enum relation {
	RELATION_BELOW = 1,
	RELATION_EQUAL = 2,
	RELATION_ABOVE = 4,
};

struct condition {
	char key[64];	    /* in lower case */
	unsigned relations; /* those that satisfy it */
	const char *value;  /* points into the text */
};

/* Fails if there is no operator, as when the shell took an unquoted > for a redirection. */
bool condition_parse(struct condition *condition, const char *text, const char *example,
		     struct error *error);
/* `order` is the result of comparing the actual value with the condition's, as from strcmp. */
bool condition_holds(const struct condition *condition, int order);

enum unit unit_of_key(const char *key);
/* NAN if the text is not an amount in that unit. Bare numbers are seconds, bytes or fractions. */
double unit_parse(enum unit unit, const char *text);
