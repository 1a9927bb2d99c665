/* The folder in which all users' profiles meet. The plug-in uses this too, so it needs only libc.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* The length of a pattern's leading folders: those above the first %u or %j, or else all. */
size_t shared_folder_length(const char *pattern);
/*
 * Makes those, the last with mode 1777, if it is missing. Were that left to the first job, it
 * would be that user's. Leaves errno set.
 */
bool shared_folder_make(const char *pattern);
