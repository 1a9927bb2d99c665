#include "compare/condition.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#include "base/quantity.h"
#include "base/text.h"
#include "model/fingerprint.h"
#include "model/schema/path.h"

#define BLANKS " \t"
#define SIGNS "<=>!"

const char *const unit_names[] = {[UNIT_OF_NUMBER] = "number",
				  [UNIT_OF_SECONDS] = "seconds",
				  [UNIT_OF_BYTES] = "bytes",
				  [UNIT_OF_SHARE] = "share",
				  [UNIT_OF_JOULES] = "joules"};

static const struct {
	const char *signs;
	unsigned relations;
} operators[] = {
	{"<", RELATION_BELOW},
	{">", RELATION_ABOVE},
	{"=", RELATION_EQUAL},
	{"==", RELATION_EQUAL},
	{"<=", RELATION_BELOW | RELATION_EQUAL},
	{">=", RELATION_ABOVE | RELATION_EQUAL},
	{"!=", RELATION_BELOW | RELATION_ABOVE},
};

bool condition_parse(struct condition *condition, const char *text, const char *example,
		     struct error *error)
{
	const char *key = text + strspn(text, BLANKS);
	size_t length = strcspn(key, SIGNS BLANKS);
	const char *signs = key + length + strspn(key + length, BLANKS);
	size_t sign_count = strspn(signs, SIGNS);

	*condition = (struct condition){.value = signs + sign_count +
						 strspn(signs + sign_count, BLANKS)};
	for (size_t i = 0; i < length && i + 1 < sizeof(condition->key); i++)
		condition->key[i] = tolower((unsigned char)key[i]);
	for (size_t i = 0; i < COUNT_OF(operators); i++)
		if (strlen(operators[i].signs) == sign_count &&
		    text_starts_with(signs, operators[i].signs))
			condition->relations = operators[i].relations;
	if (length && condition->relations && *condition->value)
		return true;
	error_set(error, "'%s' is not a condition", text);
	return error_remedy(
		error,
		"Write it like '%s'. Without the quotes, the shell treats > and < as redirections.",
		example);
}

bool condition_holds(const struct condition *condition, int order)
{
	return condition->relations & (order < 0 ? RELATION_BELOW
				       : order	 ? RELATION_ABOVE
						 : RELATION_EQUAL);
}

enum unit unit_of_key(const char *key)
{
	struct schema_place place = schema_find(fingerprint_schema(), key);
	const char *suffix = strrchr(key, '_') ?: "";

	if ((place.key && place.type == SCHEMA_SHARE) || !strcmp(suffix, "_share"))
		return UNIT_OF_SHARE;
	if (!strcmp(suffix, "_s"))
		return UNIT_OF_SECONDS;
	if (!strcmp(suffix, "_j"))
		return UNIT_OF_JOULES;
	return strcmp(suffix, "_bytes") ? UNIT_OF_NUMBER : UNIT_OF_BYTES;
}

double unit_parse(enum unit unit, const char *text)
{
	if (unit == UNIT_OF_SECONDS)
		return quantity_seconds(text, 1);
	if (unit == UNIT_OF_BYTES)
		return quantity_bytes(text, 1);
	if (unit != UNIT_OF_SHARE)
		return quantity_number(text);

	double share = strchr(text, '%') ? quantity_percent(text) / 100 : quantity_number(text);

	return share <= 1 ? share : NAN;
}
