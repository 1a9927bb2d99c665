#include "formats/otlp/partial_success.h"

#include <string.h>

#include "base/text.h"
#include "model/json.h"

/* In protobuf: field 1 with a length; within it field 1, a number, and field 2, a text. */
#define PARTIAL_SUCCESS_TAG 0x0a
#define REJECTED_TAG 0x08
#define MESSAGE_TAG 0x12

/* OTLP allows only the first spelling, but protobuf's own libraries can write the second. */
static bool read_json(struct partial_success *partial, const char *body, size_t size)
{
	AUTO_JSON json_t *whole = json_loadb(body, size, JSON_ALLOW_NUL, NULL);
	json_t *section = json_object_get(whole, "partialSuccess")
				  ?: json_object_get(whole, "partial_success");
	const char *key;
	json_t *value;

	json_object_foreach (section, key, value) {
		const char *text = json_string_value(value);

		if (text_starts_with(key, "rejected"))
			partial->rejected =
				fmin(fmax(text ? strtod(text, NULL) : json_number_value(value), 0),
				     INT32_MAX);
		else if (text && text_is_in(key, NAME_LIST("errorMessage", "error_message")))
			snprintf(partial->message, sizeof(partial->message), "%s", text);
	}
	return whole;
}

static bool take_varint(const uint8_t **next, const uint8_t *end, uint64_t *value)
{
	*value = 0;
	for (int shift = 0; *next < end && shift < 64; shift += 7) {
		*value |= (uint64_t)(**next & 0x7f) << shift;
		if (!(*(*next)++ & 0x80))
			return true;
	}
	return false;
}

static bool read_protobuf(struct partial_success *partial, const uint8_t *next, const uint8_t *end)
{
	uint64_t value;

	if (!take_varint(&next, end, &value) || value > (uint64_t)(end - next))
		return false;
	for (end = next + value; next < end && (*next == REJECTED_TAG || *next == MESSAGE_TAG);) {
		bool is_text = *next++ == MESSAGE_TAG;

		if (!take_varint(&next, end, &value) || (is_text && value > (uint64_t)(end - next)))
			return false;
		if (is_text)
			snprintf(partial->message, sizeof(partial->message), "%.*s", (int)value,
				 next);
		else
			partial->rejected = fmin(value, INT32_MAX);
		next += is_text ? value : 0;
	}
	return true;
}

/* Against the specification, some receivers answer JSON with protobuf, a word, or nothing. */
bool partial_success_read(struct partial_success *partial, const char *body, size_t size)
{
	size_t blanks = strspn(body, " \t\r\n");
	const uint8_t *bytes = (const uint8_t *)body;

	*partial = (struct partial_success){0};
	if (body[blanks] == '{' && read_json(partial, body, size))
		return true;
	if (*bytes == PARTIAL_SUCCESS_TAG && blanks < size)
		return read_protobuf(partial, bytes + 1, bytes + size);
	return body[blanks] != '{';
}
