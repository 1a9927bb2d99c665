/*
 * An SQLite database in a file that is already open. Nobody can swap the file for a link or a pipe,
 * and SQLite takes no lock and looks for no journal, so nobody else may be writing to it.
 */
#pragma once

#include <sqlite3.h>

/* Every reader of profiles takes such a path for the descriptor itself. */
#define PINNED_PREFIX "/proc/self/fd/"

/* The name of the VFS that opens a path with that prefix. The descriptor must stay open. */
const char *pinned_vfs(void);
