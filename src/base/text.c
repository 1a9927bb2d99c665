#include "base/text.h"

#include <fnmatch.h>
#include <locale.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <wchar.h>

#include "base/alloc.h"

#define LAST_CODE_POINT 0x10ffff
#define MAX_CHARACTER_BYTES 4
#define ELLIPSIS "..."

static bool reorders_text(wchar_t character)
{
	return (character >= 0x202a && character <= 0x202e) ||
	       (character >= 0x2066 && character <= 0x2069);
}

static char *escape(const char *bytes, bool for_terminal, size_t columns, size_t *whole_columns)
{
	static locale_t utf8;
	size_t left = strlen(bytes), used = 0;
	char *text = alloc_zeroed(left * 4 + sizeof(ELLIPSIS), 1), *end = text, *cut = text;

	if (!utf8)
		utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);

	locale_t previous = uselocale(utf8);

	while (left) {
		wchar_t character = 0;
		size_t length = mbrtowc(&character, bytes, left, &(mbstate_t){0});
		bool valid = length <= left && character <= LAST_CODE_POINT;
		int width = valid && !reorders_text(character) ? wcwidth(character) : -1;

		if (valid && (!for_terminal || width >= 0)) {
			end = mempcpy(end, bytes, length);
			used += MAX(width, 0);
		} else {
			length = 1;
			end += sprintf(end, "\\x%02x", (unsigned char)*bytes);
			used += 4;
		}
		bytes += length;
		left -= length;
		if (used + strlen(ELLIPSIS) <= columns)
			cut = end;
	}
	uselocale(previous);
	if (whole_columns)
		*whole_columns = used;
	if (columns && used > columns)
		memcpy(cut, ELLIPSIS, sizeof(ELLIPSIS));
	return text;
}

char *text_valid(const char *bytes)
{
	return escape(bytes, false, 0, NULL);
}

char *text_printable(const char *bytes, size_t columns)
{
	return escape(bytes, true, columns, NULL);
}

size_t text_columns(const char *bytes)
{
	size_t columns;

	free(escape(bytes, true, 0, &columns));
	return columns;
}

char *text_abridged(const char *bytes, size_t columns)
{
	if (text_columns(bytes) <= columns)
		return text_printable(bytes, 0);

	/* The end of a path says more than its start. */
	AUTO_FREE char *head =
		text_printable(bytes, strlen(ELLIPSIS) + (columns - strlen(ELLIPSIS)) / 3);
	size_t room = columns - text_columns(head), length = strlen(bytes);
	const char *rest = bytes + length - MIN(length, room * MAX_CHARACTER_BYTES);

	while ((*rest & 0xc0) == 0x80 || text_columns(rest) > room)
		rest++;

	AUTO_FREE char *tail = text_printable(rest, 0);

	return alloc_printf("%s%s", head, tail);
}

char *text_reversible(const char *bytes)
{
	const char *next = bytes;

	while (*next && *next != '\\' && !(*next & 0x80))
		next++;
	if (!*next)
		return alloc_string(bytes);

	AUTO_FREE char *guarded = alloc_zeroed(strlen(bytes) + 1, strlen("\\x5c"));

	for (char *end = guarded; *bytes; bytes++)
		end = text_starts_with(bytes, "\\x") ? stpcpy(end, "\\x5c")
						     : mempcpy(end, bytes, 1);
	return text_valid(guarded);
}

char *text_shell_word(const char *word)
{
	static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
				    "0123456789_-+=:,./@%";

	if (*word && !word[strspn(word, plain)])
		return alloc_string(word);

	char *quoted = alloc_zeroed(strlen(word) * 4 + 3, 1), *end = quoted;

	*end++ = '\'';
	for (; *word; word++)
		end = *word == '\'' ? stpcpy(end, "'\\''") : mempcpy(end, word, 1);
	*end = '\'';
	return quoted;
}

size_t text_distance(const char *a, const char *b)
{
	size_t length = strlen(b);
	AUTO_FREE size_t *row = alloc_zeroed(length + 1, sizeof(*row));

	for (size_t j = 0; j <= length; j++)
		row[j] = j;
	for (; *a; a++) {
		size_t diagonal = row[0]++;

		for (size_t j = 1; j <= length; j++) {
			size_t replaced = diagonal + (*a != b[j - 1]);

			diagonal = row[j];
			row[j] = MIN(replaced, MIN(row[j], row[j - 1]) + 1);
		}
	}
	return row[length];
}

bool text_starts_with(const char *text, const char *prefix)
{
	return *text == *prefix ? !strncmp(text, prefix, strlen(prefix)) : !*prefix;
}

bool text_starts_with_any(const char *text, const char *const prefixes[])
{
	for (; text && *prefixes; prefixes++)
		if (text_starts_with(text, *prefixes))
			return true;
	return false;
}

bool text_has_any(const char *text, const char *const parts[])
{
	for (; text && *parts; parts++)
		if (strstr(text, *parts))
			return true;
	return false;
}

bool text_path_is_within(const char *path, const char *folder)
{
	size_t length = strlen(folder);

	length -= length && folder[length - 1] == '/';
	return !strncmp(path, folder, length) && (!path[length] || path[length] == '/');
}

bool text_is_in(const char *text, const char *const list[])
{
	for (; text && list && *list; list++)
		if (!strcmp(text, *list))
			return true;
	return false;
}

const char *text_skip_byte_order_mark(const char *text)
{
	static const char mark[] = "\xef\xbb\xbf";

	return text_starts_with(text, mark) ? text + strlen(mark) : text;
}

int text_control_length(const unsigned char *text, unsigned *code)
{
	*code = *text;
	if (*text == 0xc2) {
		*code = text[1];
		return *code < 0xa0 ? 2 : 0;
	}
	if (*text == 0xe2) {
		*code = 0x2000 | (text[1] & 0x3f) << 6 | (text[2] & 0x3f);
		return (*code >= 0x2028 && *code <= 0x202e) || (*code >= 0x2066 && *code <= 0x2069)
			       ? 3
			       : 0;
	}
	return *text < 0x20 || *text == 0x7f;
}

#define SCRIPT_PLAIN "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=:./@%"
#define SCRIPT_KEYWORDS NAME_LIST("do", "done", "then", "fi", "esac", "=")

/* Schedulers take a line such as #PBS for a directive, wherever it stands. */
static bool needs_escapes(const char *text)
{
	for (unsigned code; *text; text++) {
		const char *line = text + 1 + (*text == '\n' ? strspn(text + 1, " \t") : 0);

		if (*text == '\n' ? !fnmatch("#[A-Z$]*", line, 0)
				  : *text != '\t' &&
					    text_control_length((const unsigned char *)text, &code))
			return true;
	}
	return false;
}

char *text_script_word(const char *text)
{
	if (*text && !text[strspn(text, SCRIPT_PLAIN)] && !text_is_in(text, SCRIPT_KEYWORDS))
		return alloc_string(text);

	bool escapes = needs_escapes(text);
	char *quoted = alloc_zeroed(strlen(text) * 4 + 4, 1),
	     *end = stpcpy(quoted, escapes ? "$'" : "'");

	for (const unsigned char *next = (const unsigned char *)text; *next; next++) {
		if (escapes && (*next < ' ' || *next > '~' || *next == '\\' || *next == '\''))
			end += sprintf(end, *next == '\n' ? "\\n" : "\\x%02x", *next);
		else if (*next == '\'')
			end = stpcpy(end, "'\\''");
		else
			*end++ = *next;
	}
	*end = '\'';
	return quoted;
}

void text_set(char **text, const char *value)
{
	char *copy = alloc_string(value);

	free(*text);
	*text = copy;
}

void text_print_line(FILE *stream, const char *format, ...)
{
	AUTO_FREE char *text = NULL;
	va_list arguments;

	va_start(arguments, format);
	if (vasprintf(&text, format, arguments) < 0)
		text = NULL;
	va_end(arguments);

	AUTO_FREE char *line = text_printable(alloc_checked(text), 0);

	fprintf(stream, "%s\n", line);
}

static bool is_wildcard(char c)
{
	return c == '*' || c == '?' || c == '[' || c == '\\';
}

/* fnmatch is slow, and most patterns fail at the plain text before or after their first star. */
static bool matches(const char *text, const char *pattern)
{
	size_t start = 0, length = 0;

	for (; !is_wildcard(pattern[start]); start++)
		if (pattern[start] != text[start] || !text[start])
			return pattern[start] == text[start];

	const char *part = pattern + start + 1, *rest = text + start;

	while (pattern[start] == '*' && part[length] && !is_wildcard(part[length]))
		length++;
	while (length && (rest = strchr(rest, *part)) && strncmp(rest, part, length) != 0)
		rest++;
	return rest && !fnmatch(pattern, text, 0);
}

bool text_matches_any(const char *text, const char *const patterns[])
{
	while (text && *patterns && !matches(text, *patterns))
		patterns++;
	return text && *patterns;
}
