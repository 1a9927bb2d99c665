/* Small files read and written whole, as /proc and /sys want. Failures leave errno set. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/resource.h>

/* The content followed by a NUL, or NULL. More than `limit` bytes is EFBIG. `size` may be NULL. */
char *file_read(const char *path, size_t limit, size_t *size);
/* The same for a regular file with no NUL in it, such as a script. NULL for anything else. */
char *file_read_text(const char *path, size_t limit);
/* Reads a text file in /proc or /sys, without its last newline. NULL on failure. */
char *file_text(const char *path_format, ...) __attribute__((format(printf, 1, 2)));
/* A file that holds one unsigned decimal number. */
bool file_number(uint64_t *value, const char *path_format, ...)
	__attribute__((format(printf, 2, 3)));
/* The number on the line "key value" or "key: value" of such a text, which may be NULL. */
bool file_field(const char *text, const char *key, uint64_t *value);
/*
 * Opens a path that a job chose, unless it is a pipe or device that could block. `inode`, if not 0,
 * must match. Returns a descriptor, or -1.
 */
int file_open_regular(const char *path, uint64_t inode);
/* Whether both paths lead to one regular file. */
bool file_is_same(const char *a, const char *b);
/* Replaces the file atomically: readers see either the old text or the new. */
bool file_replace(const char *path, const char *text);
/* Writes a value to an existing file in /proc or /sys, with a single write. */
bool file_set(const char *text, const char *path_format, ...) __attribute__((format(printf, 2, 3)));
/* Makes the folder, and any above it that is missing. */
bool file_make_folders(const char *path);
bool file_is_folder(const char *path);
/* Ends with a slash, and is "./" for a bare name. */
char *file_folder_of(const char *path);
/* Raises the limit on descriptors as far as it goes, and returns what it was. */
struct rlimit file_allow_many(void);
