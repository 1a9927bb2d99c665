/* Follows a path as a process with another root would. openat2 does that only since Linux 5.6. */
#pragma once

/* An O_PATH descriptor, or -1. Neither a symbolic link nor .. can lead out of `root`. */
int rooted_path_find(int root, const char *path);
/* Opens it for reading, unless it is anything but a regular file. */
int rooted_path_open(int root, const char *path);
/* The same for one name in a folder, which may not be a symbolic link. */
int rooted_path_open_name(int folder, const char *name);
