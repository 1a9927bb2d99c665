/*
 * A run also depends on files that it did not read: a result that let it skip some work, a file's
 * size, the names in a folder, and the symbolic links on the way to its data.
 */
#pragma once

#include "deploy/changes/comparison.h"

/* Describes the first of those that has changed, or returns NULL. */
char *lookups_find_change(const struct run_comparison *with);
