/* Paths that a job names, and whether a trial could harm the user through them. */
#pragma once

#include <stdbool.h>

/* What ends a path in a script or an input deck. */
#define PATH_ENDS " \t\r\n\"'`=:,;()<>|&*?[]"

/* Without `.` and `..`, and with the links resolved in as much of it as exists. */
char *paths_resolve(const char *path, const char *folder);
/* The path that a word stands for if it begins with /, ~/, ../ or a variable with a path, or NULL.
 */
char *paths_in_word(const char *word);
/* Whether it lies in a folder of the system, or in an environment of Python or conda. */
bool paths_is_installed(const char *path);
/* Whether the user may write there, and it is no program, device or folder for temporary files. */
bool paths_is_users(const char *path);
