/* Conditions such as `ranks * threads <= 8` and `image != generic`. */
#pragma once

#include "model/legacy.h"

enum constraint_result {
	CONSTRAINT_BROKEN,
	CONSTRAINT_KEPT,
	CONSTRAINT_SENSELESS,
};

/* `values` has numbers and texts by name. Conditions may be joined with `or`. */
enum constraint_result constraint_check(const char *text, const json_t *values);
