/* Named values, as the members of a JSON object or as OTLP's list of typed ones. */
#pragma once

#include "formats/json_stream.h"
#include "model/json.h"

/* Tempo's max_attribute_bytes. Beyond it Tempo would cut a text, even inside a character. */
#define OTLP_TEXT_BYTES 2048

/* The caller writes the brackets. */
struct attributes {
	FILE *stream;
	bool is_otlp;
	size_t count;
};

/* Keys are not escaped, so they must not be users' text. */
void attribute_integer(struct attributes *list, const char *key, int64_t value);
void attribute_seconds(struct attributes *list, const char *key, int64_t ns);
/* NULL is left out. */
void attribute_text(struct attributes *list, const char *key, const char *bytes);
void attribute_quoted(struct attributes *list, const char *key, const char *quoted);
/* The members of `object` that are numbers, flags, texts or lists of texts. Any key is safe. */
void attributes_from(struct attributes *list, json_t *object);

static inline size_t attributes_text_limit(const struct attributes *list)
{
	return list->is_otlp ? OTLP_TEXT_BYTES : NO_LIMIT;
}
