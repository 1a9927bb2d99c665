#include "model/schema/scalar.h"

#include <ctype.h>
#include <string.h>

#include "base/quantity.h"
#include "base/text.h"

#define TOKEN_SIGNS "_.+@%/=:,-[]"
#define GREATEST_COUNT 1e7
#define LONGEST_S 1e8
#define LARGEST_BYTES 1e18
/* Ratios of these must not overflow. */
#define LEAST_POSITIVE 1e-30
#define GREATEST_POSITIVE 1e30

const struct scalar_type scalar_types[SCHEMA_IGNORED + 1] = {
	[SCHEMA_TEXT] = {"text", "a text", "Put it in quotes."},
	[SCHEMA_LINE] = {"text", "one line of text",
			 "Leave out newlines and other control characters."},
	[SCHEMA_TOKEN] = {"word", "one word of letters, digits and " TOKEN_SIGNS,
			  "A scheduler's directive cannot hold anything else."},
	[SCHEMA_NUMBER] = {"number", "a number that is not negative", "Write it like 12.5."},
	[SCHEMA_COUNT] = {"integer", "a number that is not negative", "Write it like 12."},
	[SCHEMA_SHARE] = {"share", "a share from 0 to 1", "Write it like 0.25."},
	[SCHEMA_POSITIVE] = {"number", "a number above 0, and below 1e30", "Write it like 12.5."},
	[SCHEMA_POSITIVE_COUNT] = {"integer", "a whole number from 1 to ten million",
				   "Write a single number in that range, like 4."},
	[SCHEMA_PERCENT] = {"percentage", "a percentage between 0% and 100%, with its % sign",
			    "Write it like 95%."},
	[SCHEMA_SIZE] = {"size", "a size above 0", "Write it like 4G or 500M, for a whole node."},
	[SCHEMA_DURATION] = {"time", "a time above 0", "Write it like 90s, 30m, 4h or 1-12:00:00."},
	[SCHEMA_INTERVAL] = {"time with a unit", "a time with its unit, and above 0",
			     "Write it like 25ms, 5s or 2m."},
	[SCHEMA_FLAG] = {"boolean", "true or false", "Correct it."},
	[SCHEMA_CHOICE] = {"choice", "one of:", "Choose one of those."},
	[SCHEMA_SHARES] = {"object of shares", "an object", "Correct it."},
	[SCHEMA_SECTION] = {"object", "an object", "Correct it."},
	[SCHEMA_IGNORED] = {"ignored", "anything", ""},
};

bool scalar_is_same_word(const char *a, const char *b)
{
	for (; *a && *b; a++, b++)
		if (tolower((unsigned char)*a) != tolower((unsigned char)*b) &&
		    !(strchr("-_ ", *a) && strchr("-_ ", *b)))
			return false;
	return *a == *b;
}

static bool is_line(const char *text)
{
	unsigned code;

	for (const char *at = text; *at; at++)
		if (text_control_length((const unsigned char *)at, &code))
			return false;
	return *text;
}

static bool is_token(const char *text)
{
	for (const char *at = text; *at; at++)
		if ((*at & 0x80) || (!isalnum((unsigned char)*at) && !strchr(TOKEN_SIGNS, *at)))
			return false;
	return *text && *text != '-';
}

static bool store_number(enum schema_type type, double *item, double number)
{
	*item = number;
	switch (type) {
	case SCHEMA_NUMBER:
	case SCHEMA_COUNT:
		return number >= 0;
	case SCHEMA_SHARE:
		return number >= 0 && number <= 1;
	case SCHEMA_POSITIVE:
		return number > LEAST_POSITIVE && number < GREATEST_POSITIVE;
	case SCHEMA_POSITIVE_COUNT:
		return number >= 1 && number <= GREATEST_COUNT && number == floor(number);
	case SCHEMA_PERCENT:
		return number > 0 && number < 1;
	case SCHEMA_SIZE:
		return number > 0 && number < LARGEST_BYTES;
	default:
		return number > 0 && number < LONGEST_S;
	}
}

static double number_in(enum schema_type type, const char *text)
{
	switch (type) {
	case SCHEMA_POSITIVE_COUNT:
		return strchr(text, ',') ? NAN : quantity_number(text);
	case SCHEMA_PERCENT:
		/* A bare 0.95 could mean 95% or 0.95%. */
		return quantity_percent(text) >= 1 || strchr(text, '%')
			       ? quantity_percent(text) / 100
			       : NAN;
	case SCHEMA_SIZE:
		return quantity_bytes(text, 0x1p20);
	case SCHEMA_DURATION:
		return quantity_seconds(text, 60);
	case SCHEMA_INTERVAL:
		return quantity_seconds(text, NAN);
	default:
		return quantity_number(text);
	}
}

static size_t index_of(const char *text, const char *const names[], size_t count)
{
	size_t index = 0;

	while (index < count && !scalar_is_same_word(names[index], text))
		index++;
	return index;
}

bool scalar_from_text(const struct schema_key *key, void *item, const char *text)
{
	static const char *const flags[] = {"false", "true", "no", "yes", "off", "on", "0", "1"};
	size_t index;

	switch (key->type) {
	case SCHEMA_TEXT:
	case SCHEMA_LINE:
	case SCHEMA_TOKEN:
		text_set(item, text);
		return key->type == SCHEMA_TEXT ||
		       (key->type == SCHEMA_LINE ? is_line(text) : is_token(text));
	case SCHEMA_FLAG:
		index = index_of(text, flags, COUNT_OF(flags));
		*(struct flag *)item = flag_of(index % 2);
		return index < COUNT_OF(flags);
	case SCHEMA_CHOICE:
		index = index_of(text, key->names, key->name_count);
		*(int *)item = (int)index;
		return index < key->name_count;
	default:
		return store_number(key->type, item, number_in(key->type, text));
	}
}

bool scalar_from_json(const struct schema_key *key, void *item, const json_t *json)
{
	if (key->type == SCHEMA_FLAG) {
		*(struct flag *)item = flag_of(json_is_true(json));
		return json_is_boolean(json);
	}
	if (key->type >= SCHEMA_NUMBER && key->type <= SCHEMA_POSITIVE_COUNT)
		return json_is_number(json) &&
		       store_number(key->type, item, json_number_value(json));
	return json_is_string(json) && scalar_from_text(key, item, json_string_value(json));
}

char *scalar_expectation(const struct schema_key *key)
{
	char *text = alloc_string(scalar_types[key->type].expectation);

	for (size_t i = 0; key->type == SCHEMA_CHOICE && i < key->name_count; i++) {
		AUTO_FREE char *before = text;

		text = alloc_printf("%s %s", before, key->names[i]);
	}
	return text;
}
