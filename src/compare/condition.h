/* A test as people type it, such as wall_s>10% or bound=io, and the units of the keys in it. */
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

/* Fails without a relation, of which a shell may have made a redirection. */
bool condition_parse(struct condition *condition, const char *text, const char *example,
		     struct error *error);
/* `order` is negative, zero or positive, as the figure is to the condition's value. */
bool condition_holds(const struct condition *condition, int order);

enum unit unit_of_key(const char *key);
/* NAN for what is no amount in that unit. Bare numbers are seconds, bytes or shares of 1. */
double unit_parse(enum unit unit, const char *text);
