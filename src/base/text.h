/* Users' text, made safe for where it goes. The caller frees each `char *`. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

#define NAME_LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Bytes that are not UTF-8 become \xNN. */
char *text_valid(const char *bytes);
/* So do control characters. Beyond `columns`, unless that is 0, the text ends in "...". */
char *text_printable(const char *bytes, size_t columns);
/* The same, but the middle is left out instead of the end. `columns` must be more than 3. */
char *text_abridged(const char *bytes, size_t columns);
/* As text_valid, but no two texts come out the same: a backslash before an x becomes \x5c. */
char *text_reversible(const char *bytes);
/* Prints a line as text_printable would make it. */
void text_print_line(FILE *stream, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* The width of what text_printable makes of the bytes. */
size_t text_columns(const char *bytes);
/* The length of a leading UTF-8 character that could control a terminal or reorder text, or 0. */
int text_control_length(const unsigned char *text, unsigned *code);
/* One word for a POSIX shell, quoted only where it has to be. */
char *text_shell_word(const char *word);
/* One word for a Bash job script. Neither Bash nor a scheduler finds a command or directive in it.
 */
char *text_script_word(const char *text);

/* Frees the old text, and stores a copy of the new one, which may be NULL. */
void text_set(char **text, const char *value);

/* The number of single-character edits between two names. */
size_t text_distance(const char *a, const char *b);
/* Returns a pointer into `text`, past the byte order mark if it has one. */
const char *text_skip_byte_order_mark(const char *text);
bool text_starts_with(const char *text, const char *prefix);
/* The lists end with NULL. A NULL text has nothing. */
bool text_starts_with_any(const char *text, const char *const prefixes[]);
bool text_has_any(const char *text, const char *const parts[]);
/* Whether the path is that folder, or lies below it. Only their spelling is compared. */
bool text_path_is_within(const char *path, const char *folder);
/* `list` ends with NULL. A NULL text or list is in no list. */
bool text_is_in(const char *text, const char *const list[]);
/* The same for a list of shell globs. */
bool text_matches_any(const char *text, const char *const patterns[]);
