#include "report/page.h"

#include <langinfo.h>
#include <locale.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"

void page_line(struct page *page, enum style style, const char *format, ...)
{
	char line[1024];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);
	array_push(&page->lines, {style, text_printable(line, PAGE_COLUMNS)});
}

static size_t fitting_length(const char *text, size_t length, size_t room)
{
	const char *space =
		length > room ? memrchr(text, ' ', room + 1) ?: memchr(text, ' ', length) : NULL;

	return space ? (size_t)(space - text) : length;
}

void page_whole_line(struct page *page, enum style style, const char *line)
{
	array_push(&page->lines, {style, text_printable(line, 0)});
}

void page_paragraph(struct page *page, enum style style, const char *label, const char *text)
{
	int indent = strlen(label);
	const char *end = text + strcspn(text, "\n");

	while (text < end) {
		size_t length = fitting_length(text, end - text, PAGE_COLUMNS - indent);

		page_line(page, style, "%-*s%.*s", indent, label, (int)length, text);
		text += length + strspn(text + length, " ");
		label = "";
	}
	if (!*end)
		return;

	AUTO_FREE char *command = alloc_printf("%*s  %s", indent, "", end + 1);

	page_whole_line(page, STYLE_STRONG, command);
}

void page_append(struct page *page, struct page *more)
{
	array_each (line, &more->lines)
		array_push(&page->lines, *line);
	array_free(&more->lines);
}

static bool wants_colour(FILE *stream)
{
	const char *refusal = getenv("NO_COLOR"), *terminal = getenv("TERM");

	return isatty(fileno(stream)) && !(refusal && *refusal) && terminal &&
	       strcmp(terminal, "dumb") != 0;
}

char *page_render(const struct page *page, FILE *stream)
{
	static const char *const codes[] = {
		[STYLE_STRONG] = "1", [STYLE_FAINT] = "2", [STYLE_WARNING] = "1;33"};
	bool colour = wants_colour(stream);
	char *whole = NULL;
	size_t size;
	FILE *memory = alloc_checked(open_memstream(&whole, &size));

	array_each (line, &page->lines) {
		if (colour && line->style != STYLE_PLAIN)
			fprintf(memory, "\033[%sm%s\033[0m\n", codes[line->style], line->text);
		else
			fprintf(memory, "%s\n", line->text);
	}
	fclose(memory);
	return whole;
}

/* A single write keeps the reports of several ranks from interleaving. */
void page_print(const struct page *page, FILE *stream)
{
	AUTO_FREE char *whole = page_render(page, stream);

	fputs(whole, stream);
}

void page_free(struct page *page)
{
	array_each (line, &page->lines)
		free(line->text);
	array_free(&page->lines);
}

bool page_has_unicode(void)
{
	locale_t own = newlocale(LC_CTYPE_MASK, "", (locale_t)0);
	bool is_utf8 = own && !strcmp(nl_langinfo_l(CODESET, own), "UTF-8");

	if (own)
		freelocale(own);
	return is_utf8;
}
