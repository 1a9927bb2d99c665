/* Lines of terminal text. Control characters are escaped, so no input can steer the terminal. */
#pragma once

#include <stdbool.h>

#include "base/array.h"

#define PAGE_COLUMNS 79

enum style {
	STYLE_PLAIN,
	STYLE_STRONG,
	STYLE_FAINT,
	STYLE_WARNING,
};

struct page_line {
	enum style style;
	char *text;
};

struct page {
	ARRAY(struct page_line) lines;
};

/* One line, cut to the width. */
void page_line(struct page *page, enum style style, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
/* One line that is never cut, for a path or a command that users will copy. */
void page_whole_line(struct page *page, enum style style, const char *line);
/*
 * Wraps the text, with `label` in front and the rest lined up after it. What follows a newline is
 * a command, and stays in one piece to be copied.
 */
void page_paragraph(struct page *page, enum style style, const char *label, const char *text);
/* Moves the lines of `more` to the end. */
void page_append(struct page *page, struct page *more);
/* In colour only on a terminal, and not under NO_COLOR. */
void page_print(const struct page *page, FILE *stream);
/* Returns what page_print would write. */
char *page_render(const struct page *page, FILE *stream);
void page_free(struct page *page);
bool page_has_unicode(void);
