#include "formats/json_stream.h"

#include <string.h>

#include "base/text.h"
#include "model/json.h"

#define ELLIPSIS "..."

char *append_decimal(char *to, int64_t value, int decimals)
{
	char text[DECIMAL_BYTES], *end = text + sizeof(text), *start = end;
	uint64_t left = value < 0 ? -(uint64_t)value : (uint64_t)value;

	for (int place = 0; left || place <= decimals; place++, left /= 10) {
		if (place && place == decimals)
			*--start = '.';
		*--start = '0' + left % 10;
	}
	if (value < 0)
		*--start = '-';
	return mempcpy(to, start, end - start);
}

void put_decimal(FILE *stream, int64_t value, int decimals)
{
	char text[DECIMAL_BYTES];

	fwrite_unlocked(text, 1, append_decimal(text, value, decimals) - text, stream);
}

void put_hex(FILE *stream, uint64_t value)
{
	char text[16];

	for (int place = sizeof(text); place--; value >>= 4)
		text[place] = "0123456789abcdef"[value & 15];
	fwrite_unlocked(text, 1, sizeof(text), stream);
}

static bool continues_character(char byte)
{
	return (byte & 0xc0) == 0x80;
}

/* Both ends of a path say more than its middle. */
static void shorten(char *text, size_t limit)
{
	size_t length = strlen(text), half = (limit - strlen(ELLIPSIS)) / 2;

	if (length <= limit)
		return;

	char *cut = text + half, *rest = text + length - half;

	while (continues_character(*cut))
		cut--;
	while (continues_character(*rest))
		rest++;
	memmove(mempcpy(cut, ELLIPSIS, strlen(ELLIPSIS)), rest, strlen(rest) + 1);
}

/* Most text is plain ASCII, which needs neither decoding nor escapes. */
static bool is_plain(const char *bytes, size_t limit)
{
	const char *end = bytes;

	while (*end >= ' ' && *end <= '~' && *end != '"' && *end != '\\')
		end++;
	return !*end && (size_t)(end - bytes) <= limit;
}

char *quoted_text(const char *bytes, size_t limit)
{
	if (is_plain(bytes, limit))
		return alloc_printf("\"%s\"", bytes);

	AUTO_FREE char *text = text_valid(bytes);

	shorten(text, limit);

	AUTO_JSON json_t *string = alloc_checked(json_string(text));

	return alloc_checked(json_dumps(string, JSON_ENCODE_ANY));
}

void put_text(FILE *stream, const char *bytes, size_t limit)
{
	if (is_plain(bytes, limit)) {
		putc_unlocked('"', stream);
		put(stream, bytes);
		putc_unlocked('"', stream);
		return;
	}

	AUTO_FREE char *quoted = quoted_text(bytes, limit);

	put(stream, quoted);
}
