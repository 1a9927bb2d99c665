/*
 * The CPU time that a language's runtime spends around each file call, from the stack samples. A
 * call that is saved takes this with it.
 */
#pragma once

#include "analysis/files/table.h"

struct call_wrappers {
	double per_call_s[OPERATION_COUNT];
};

/* By process id. The caller frees it. */
struct call_wrappers *call_wrappers_find(const struct file_table *table);
