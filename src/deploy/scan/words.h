/* Splits a command, a script or an input deck into the words that may be file names. */
#pragma once

#include <stdbool.h>

/* Characters that end a file name in any such text. Callers may add others. */
#define WORD_SEPARATORS " \t\r\n\"'`;|&()<>=,:"

/* Set the first two members, and call word_scanner_next until it returns false. */
struct word_scanner {
	const char *rest, *separators;
	char *word;
	bool is_redirected; /* it follows a >, so it names an output */
};

bool word_scanner_next(struct word_scanner *scanner);
void word_scanner_free(struct word_scanner *scanner);

/* Runs the statement for each word of the text, which is then `scanner.word`. */
#define each_word(scanner, text, ends)                                                             \
	for (CLEANUP(word_scanner_free) struct word_scanner scanner = {.rest = (text),             \
								      .separators = (ends)};       \
	     word_scanner_next(&(scanner));)
