/* Resolves the paths that a job names, and tells whose files they are. */
#pragma once

#include "base/text_list.h"

/* Removes `.` and `..`, and resolves symbolic links in as much of the path as exists. */
char *paths_resolve(const char *path, const char *folder);
/* The folders above an absolute path, from the nearest up to /. */
text_list paths_parents(const char *path);
/* The path in a word that starts with /, ~/, ../ or a variable that holds a path; or NULL. */
char *paths_in_word(const char *word);

/* Whether it is system software. Each node may have its own copy, with its own timestamps. */
bool paths_is_system_software(const char *path);
/* Whether it is state of the kernel or the node, which changes whatever the job does. */
bool paths_is_system_state(const char *path);
/* Whether it is in a system folder, or in a Python or conda environment. */
bool paths_is_installed(const char *path);
/* Whether the user may write there, and it is no program, device or temporary folder. */
bool paths_is_user_data(const char *path);
