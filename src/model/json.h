/* JSON at the edges: printing it, making its values, and reading what other programs send. */
#pragma once

#include <jansson.h>
#include <math.h>
#include <stdbool.h>

#include "base/alloc.h"

#define AUTO_JSON CLEANUP(json_decrefp)

/* Runs the statement for each item of a JSON list, which may be NULL. */
#define each_item(item, list)                                                                      \
	for (json_t *item##_list = (list), *item##_once = json_true(), *(item); item##_once;       \
	     item##_once = NULL)                                                                   \
		for (size_t item##_index = 0;                                                      \
		     ((item) = json_array_get(item##_list, item##_index)); item##_index++)

bool json_print(const json_t *json, FILE *stream);
/* With no newline, in it or after it. */
bool json_print_line(const json_t *json, FILE *stream);

/* `key` is a dotted path. Each gives NULL or NAN where there is no such value. */
json_t *json_at(const json_t *root, const char *key);
double json_number_at(const json_t *root, const char *key);
const char *json_text_at(const json_t *root, const char *key);

/* The first, if it is known. */
static inline double either(double first, double second)
{
	return isnan(first) ? second : first;
}

/* To the six decimals that whorl writes. */
static inline double figure_rounded(double value)
{
	return round(value * 1e6) / 1e6 + 0.0;
}

/* Each gives JSON's null for NAN or NULL. */
json_t *json_figure(double value);
json_t *json_share(double value); /* held to between 0 and 1 */
json_t *json_count(double value);
json_t *json_text(const char *bytes);
json_t *json_name(const char *bytes); /* no two come out the same */
