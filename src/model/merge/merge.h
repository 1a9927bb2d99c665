/* Joins the profiles of a job's nodes and steps into one, reading one at a time. */
#pragma once

#include "model/merge/input.h"

/* `path` is an empty file, which errors call `name`. Copies of the same input count once. */
bool merge_profiles(merge_input_list *inputs, const char *path, const char *name,
		    struct error *error);
