#include "model/json.h"

#include <string.h>

#include "base/text.h"

/* Enough for microseconds in a day, and few enough to hide rounding. */
#define PRINTED_DIGITS 11

json_t *json_at(const json_t *root, const char *key)
{
	for (const char *dot; (dot = strchr(key, '.')); key = dot + 1)
		root = json_object_getn(root, key, dot - key);

	json_t *value = json_object_get(root, key);

	return json_is_null(value) ? NULL : value;
}

double json_number_at(const json_t *root, const char *key)
{
	const json_t *value = json_at(root, key);

	return json_is_number(value) ? json_number_value(value) : NAN;
}

const char *json_text_at(const json_t *root, const char *key)
{
	return json_string_value(json_at(root, key));
}

bool json_print(const json_t *json, FILE *stream)
{
	return !json_dumpf(json, stream, JSON_INDENT(2) | JSON_REAL_PRECISION(PRINTED_DIGITS)) &&
	       fputc('\n', stream) != EOF;
}

bool json_print_line(const json_t *json, FILE *stream)
{
	return !json_dumpf(json, stream, JSON_COMPACT | JSON_REAL_PRECISION(PRINTED_DIGITS));
}

json_t *json_figure(double value)
{
	return isfinite(value * 1e6) ? json_real(figure_rounded(value)) : json_null();
}

json_t *json_share(double value)
{
	return json_figure(isfinite(value) ? fmin(fmax(value, 0), 1) : NAN);
}

json_t *json_count(double value)
{
	return fabs(value) < 0x1p63 ? json_integer(llround(value)) : json_null();
}

json_t *json_text(const char *bytes)
{
	if (!bytes)
		return json_null();

	AUTO_FREE char *valid = text_valid(bytes);

	return json_string(valid);
}

json_t *json_name(const char *bytes)
{
	AUTO_FREE char *text = bytes ? text_reversible(bytes) : NULL;

	return json_text(text);
}
