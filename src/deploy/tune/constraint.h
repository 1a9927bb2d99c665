/* Conditions such as `ranks * threads <= 8` and `image != generic`. */
#pragma once

#include "base/array.h"

enum constraint_result {
	CONSTRAINT_VIOLATED,
	CONSTRAINT_MET,
	CONSTRAINT_INVALID,
};

struct constraint_value {
	const char *name;
	const char *text; /* NULL for a number */
	double number;
};

typedef ARRAY(struct constraint_value) constraint_values;

/* Conditions may be joined with `or`. Of two values with one name, the later counts. */
enum constraint_result constraint_check(const char *text, const constraint_values *values);
/* Why a constraint is invalid, as a clause. */
char *constraint_flaw(const char *text, const constraint_values *values);
