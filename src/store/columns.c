#include "store/columns.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdint.h>
#include <string.h>
#include <time.h>

#include "base/quantity.h"
#include "base/text.h"
#include "model/fingerprint.h"

#define WEEK_S (7 * 24 * HOUR_S)

bool column_is_single(const struct schema_key *key)
{
	return key->shape == SCHEMA_SINGLE && key->type < SCHEMA_FLAG;
}

bool column_is_text(const struct schema_key *column)
{
	return column->type < SCHEMA_NUMBER;
}

bool column_is_time(const struct schema_key *column)
{
	return !strcmp(strrchr(column->name, '_') ?: "", "_at");
}

struct nearest_name {
	const char *name;
	size_t distance;
};

/* A prefix of a name is a better match than any misspelling. */
static void consider(struct nearest_name *nearest, const char *typed, const char *name)
{
	size_t distance = text_starts_with(name, typed) ? 0 : text_distance(typed, name);

	if (distance < nearest->distance)
		*nearest = (struct nearest_name){name, distance};
}

const struct schema_key *column_find(const struct column_set *set, const char *name,
				     struct error *error)
{
	struct nearest_name nearest = {.distance = SIZE_MAX};

	schema_each_key (column, set->schema()) {
		if (!column_is_single(column))
			continue;
		if (!strcasecmp(name, column->name))
			return column;
		for (const struct column_alias *alias = set->aliases; alias->name; alias++) {
			if (strcmp(alias->key, column->name) != 0)
				continue;
			if (!strcasecmp(name, alias->name))
				return column;
			consider(&nearest, name, alias->name);
		}
		consider(&nearest, name, column->name);
	}
	error_set(error, "there is no column '%s'", name);
	error_remedy(error, "Did you mean %s? `whorl %s --help` lists the columns.", nearest.name,
		     set->command);
	return NULL;
}

const char *column_text(const struct schema_key *column, const void *row)
{
	return column_is_text(column) ? *(char *const *)((const char *)row + column->offset) : NULL;
}

double column_number(const struct schema_key *column, const void *row)
{
	return column_is_text(column) ? NAN : *(const double *)((const char *)row + column->offset);
}

/* Any prefix of an ISO 8601 time is accepted, if it includes the month. */
static bool is_date_prefix(const char *text)
{
	static const char form[] = "0000-00-00T00:00:00Z";
	size_t length = strlen(text);

	if (length < strlen("0000-00") || length > strlen(form) || form[length] == '0')
		return false;
	for (size_t i = 0; i < length; i++)
		if (form[i] == '0' ? !strchr("0123456789", text[i]) : text[i] != form[i])
			return false;

	char whole[] = "0000-00-01T00:00:00Z", again[sizeof(whole) + 8];
	struct tm moment = {0};

	/* NOLINTNEXTLINE(bugprone-not-null-terminated-result): the rest stays */
	memcpy(whole, text, length);
	if (!strptime(whole, "%FT%TZ", &moment))
		return false;
	timegm(&moment);
	strftime(again, sizeof(again), "%FT%TZ", &moment);
	return !strcmp(whole, again);
}

static bool names_a_part(const char *pattern)
{
	for (int part = 0; part < PART_COUNT; part++)
		if (!fnmatch(pattern, part_names[part], FNM_CASEFOLD))
			return true;
	return false;
}

/* An age must end in a unit, so that a mistyped date is not taken for one. */
static double parse_age_s(const char *text)
{
	size_t length = strlen(text);
	int unit = tolower((unsigned char)text[length - 1]);
	AUTO_FREE char *number = alloc_copy(text, length - 1);

	if (unit == 'w')
		return quantity_number(number) * WEEK_S;
	return isalpha(unit) ? quantity_seconds(text, 1) : NAN;
}

static bool parse_time(struct column_filter *filter, struct error *error)
{
	const char *value = filter->condition.value;
	double age_s = parse_age_s(value);

	/* The text output has a space before the hour, so accept that too. */
	snprintf(filter->date, sizeof(filter->date), "%s", value);
	if (strchr(filter->date, ' '))
		*strchr(filter->date, ' ') = 'T';
	if (is_date_prefix(filter->date))
		return true;
	if (isnan(age_s)) {
		error_set(error, "cannot use '%s' as a date", value);
		return error_remedy(error, "Write it like 2031-05, 2031-05-17 or 2031-05-17T08:30, "
					   "in UTC, or like 7d for seven days ago.");
	}
	if (!(filter->condition.relations & RELATION_BELOW) ==
	    !(filter->condition.relations & RELATION_ABOVE)) {
		error_set(error, "'%s' ago is one second, and not a period", value);
		return error_remedy(error, "Write '%s>=%s' for the time since then.",
				    filter->condition.key, value);
	}
	units_utc(filter->date, fmax((double)time(NULL) - age_s, 0));
	return true;
}

bool column_parse_filter(const struct column_set *set, struct column_filter *filter,
			 const char *text, struct error *error)
{
	*filter = (struct column_filter){0};
	if (!condition_parse(&filter->condition, text, "time>1h", error) ||
	    !(filter->column = column_find(set, filter->condition.key, error)))
		return false;

	const char *value = filter->condition.value;

	filter->amount = unit_parse(unit_of_key(filter->column->name), value);
	if (!strcmp(filter->column->name, "bound") && !names_a_part(value)) {
		error_set(error, "no %s can be bound by '%s'", set->row_name, value);
		return error_remedy(error, "Write compute, memory, communication, synchronization, "
					   "io, gpu, system, cpu_wait or idle.");
	}
	if (column_is_time(filter->column))
		return parse_time(filter, error);
	if (column_is_text(filter->column) || !isnan(filter->amount))
		return true;
	error_set(error, "cannot use '%s' as an amount of %s", value, filter->column->name);
	return error_remedy(error, "Write it like 8, 90s, 1h or 4G.");
}

bool column_passes(const struct column_filter *filter, const void *row)
{
	const struct condition *condition = &filter->condition;
	const char *text = column_text(filter->column, row);
	double number = column_number(filter->column, row);
	bool is_ordering = !(condition->relations & RELATION_BELOW) !=
			   !(condition->relations & RELATION_ABOVE);

	if (!column_is_text(filter->column))
		return !isnan(number) && condition_holds(condition, ORDER(number, filter->amount));
	if (!text)
		return !is_ordering && condition_holds(condition, 1);
	if (*filter->date)
		return condition_holds(condition,
				       strncmp(text, filter->date, strlen(filter->date)));
	return condition_holds(condition, is_ordering
						  ? strverscmp(text, condition->value)
						  : fnmatch(condition->value, text, FNM_CASEFOLD));
}

int column_order(const char *first_text, double first, const char *second_text, double second,
		 int direction)
{
	int order = first_text && second_text ? strverscmp(first_text, second_text)
					      : ORDER(first, second);

	return ORDER(!first_text && isnan(first), !second_text && isnan(second))
		       ?: direction * ORDER(order, 0);
}
