#include "survey/sheet.h"

#include <string.h>

#include "base/clock.h"
#include "base/statistics.h"

/* Fewer tell nothing of their spread. */
#define FEWEST_READINGS 3

double survey_now_s(void)
{
	return seconds(clock_read_ns(CLOCK_MONOTONIC));
}

void readings_add(struct readings *readings, double work, double elapsed_s)
{
	if (!(work >= 0 && elapsed_s > 0))
		return;
	array_push(&readings->rates, {work / elapsed_s});
	readings->work += work;
	readings->seconds += elapsed_s;
}

void readings_free(struct readings *readings)
{
	array_free(&readings->rates);
}

static json_t *member(json_t *object, const char *name, json_t *(*make)(void))
{
	if (!json_object_get(object, name))
		json_object_set_new(object, name, make());
	return json_object_get(object, name);
}

void sheet_set(json_t *sheet, const char *key, json_t *value)
{
	AUTO_FREE char *copy = alloc_string(key);
	char *rest = copy, *name = strsep(&rest, ".");

	if (!rest) {
		json_object_set_new(sheet, name, value);
		return;
	}

	char *number = name;

	strsep(&number, "[");

	json_t *inner = member(sheet, name, number ? json_array : json_object);
	size_t row = number ? strtoul(number, NULL, 10) : 0;

	if (number && row == json_array_size(inner))
		json_array_append_new(inner, json_object());
	sheet_set(number ? json_array_get(inner, row) : inner, rest, value);
}

static json_t *json_digits(double value, int digits)
{
	AUTO_FREE char *text = alloc_printf("%.*g", digits, value);

	return json_real(strtod(text, NULL));
}

static double quantile(const struct readings *readings, double share)
{
	return sorted_quantile(readings->rates.items, readings->rates.count, share);
}

void sheet_enter(json_t *sheet, const char *key, struct readings *readings, enum summary summary)
{
	array_sort(&readings->rates, compare_doubles);

	double rate = summary == SUMMARY_SUSTAINED ? readings->work / readings->seconds
						   : quantile(readings, 0.75);

	if (!(rate > 0)) {
		sheet_withhold(sheet, key, "nothing got done in the time that it had");
		return;
	}
	sheet_set(sheet, key, json_digits(strstr(key, "_per_s") ? rate : 1 / rate, 4));
	if (readings->rates.count >= FEWEST_READINGS)
		json_object_set_new(
			member(sheet, "spread", json_object), key,
			json_digits((quantile(readings, 0.75) - quantile(readings, 0.25)) / 2 /
					    rate,
				    2));
}

void sheet_withhold(json_t *sheet, const char *key, const char *reason)
{
	sheet_set(sheet, key, json_null());
	json_object_set_new(member(sheet, "unavailable", json_object), key, json_text(reason));
}
