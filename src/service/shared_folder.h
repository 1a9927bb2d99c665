/* The folder that all users' profiles go to. The plug-in uses this too, so it needs only libc. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* The length of a pattern's leading folders: those above the first %u or %j, or else all. */
size_t shared_folder_length(const char *pattern);
/* Whether the pattern has no %u or %j, and so names only the shared folder. */
bool shared_folder_is_whole(const char *pattern);
/*
 * Creates those folders if they are missing, the last with mode 1777. Otherwise the first job would
 * create it, and its user would own it. A store also gets its folder of owners. Leaves errno set.
 */
bool shared_folder_make(const char *pattern);
