#include "formats/attributes.h"

#include <string.h>

/* The most that protobuf adds to each item of a list. */
#define ITEM_BYTES 8
#define SHORTEST_ITEM_BYTES 32

static void begin(struct attributes *list, const char *key, const char *type)
{
	FILE *stream = list->stream;

	if (list->count++)
		putc_unlocked(',', stream);
	put(stream, list->is_otlp ? "{\"key\":\"" : "\"");
	put(stream, key);
	put(stream, list->is_otlp ? "\",\"value\":{\"" : "\":");
	if (list->is_otlp) {
		put(stream, type);
		put(stream, "Value\":");
	}
}

static void end(struct attributes *list)
{
	if (list->is_otlp)
		put(list->stream, "}}");
}

void attribute_integer(struct attributes *list, const char *key, int64_t value)
{
	const char *quote = list->is_otlp ? "\"" : "";

	begin(list, key, "int");
	put_integer(list->stream, quote, value);
	put(list->stream, quote);
	end(list);
}

void attribute_seconds(struct attributes *list, const char *key, int64_t ns)
{
	begin(list, key, "double");
	put_decimal(list->stream, ns, 9);
	end(list);
}

void attribute_text(struct attributes *list, const char *key, const char *bytes)
{
	if (!bytes)
		return;
	begin(list, key, "string");
	put_text(list->stream, bytes, attributes_text_limit(list));
	end(list);
}

void attribute_quoted(struct attributes *list, const char *key, const char *quoted)
{
	begin(list, key, "string");
	put(list->stream, quoted);
	end(list);
}

/* The limit is on the whole list. A last item "..." stands for those that did not fit. */
static void put_otlp_texts(FILE *stream, const json_t *texts)
{
	ssize_t room = OTLP_TEXT_BYTES - SHORTEST_ITEM_BYTES;

	put(stream, "{\"values\":[");
	for (size_t i = 0; i < json_array_size(texts); i++) {
		const char *text = json_string_value(json_array_get(texts, i)) ?: "";

		put(stream, i ? ",{\"stringValue\":" : "{\"stringValue\":");
		if (room < SHORTEST_ITEM_BYTES) {
			put(stream, "\"...\"}");
			break;
		}
		put_text(stream, text, room);
		put(stream, "}");
		room -= strlen(text) + ITEM_BYTES;
	}
	put(stream, "]}");
}

static void attribute_json(struct attributes *list, const char *key, const json_t *value)
{
	bool is_texts = json_is_string(json_array_get(value, 0));

	if (json_is_integer(value)) {
		attribute_integer(list, key, json_integer_value(value));
	} else if (json_is_string(value)) {
		attribute_text(list, key, json_string_value(value));
	} else if (is_texts || json_is_real(value) || json_is_boolean(value)) {
		begin(list, key, is_texts ? "array" : json_is_real(value) ? "double" : "bool");
		if (is_texts && list->is_otlp)
			put_otlp_texts(list->stream, value);
		else
			json_dumpf(value, list->stream,
				   JSON_ENCODE_ANY | JSON_COMPACT | JSON_REAL_PRECISION(15));
		end(list);
	}
}

void attributes_from(struct attributes *list, json_t *object)
{
	const char *key;
	json_t *value;

	json_object_foreach (object, key, value) {
		AUTO_FREE char *quoted = quoted_text(key, attributes_text_limit(list));

		quoted[strlen(quoted) - 1] = '\0';
		attribute_json(list, quoted + 1, value);
	}
}
