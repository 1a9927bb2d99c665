#include "store/query.h"

#include <fnmatch.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

#include "base/file.h"
#include "base/text.h"

static bool is_date(const struct summary_column *column)
{
	return !strcmp(column->key, "started_at");
}

/* The start of a name is nearer to it than any slip. */
static size_t distance_to(const char *name, const struct summary_column *column)
{
	const char *alias = column->alias ?: column->key;

	if (text_starts_with(column->key, name) || text_starts_with(alias, name))
		return 0;
	return MIN(text_distance(name, column->key), text_distance(name, alias));
}

const struct summary_column *selection_column(const char *name, struct error *error)
{
	const struct summary_column *nearest = summary_columns;

	for (const struct summary_column *column = summary_columns;
	     column < summary_columns + summary_column_count; column++) {
		if (!strcasecmp(name, column->key) ||
		    (column->alias && !strcasecmp(name, column->alias)))
			return column;
		if (distance_to(name, column) < distance_to(name, nearest))
			nearest = column;
	}
	error_set(error, "there is no column '%s'", name);
	error_remedy(error, "Did you mean %s? `whorl list --help` names them all.",
		     nearest->alias && text_distance(name, nearest->alias) <
					       text_distance(name, nearest->key)
			     ? nearest->alias
			     : nearest->key);
	return NULL;
}

/* Any start of a stored date will do, from the month on. */
static bool is_start_of_date(const char *text)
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

bool selection_parse_filter(struct run_filter *filter, const char *text, struct error *error)
{
	if (!condition_parse(&filter->condition, text, "time>1h", error) ||
	    !(filter->column = selection_column(filter->condition.key, error)))
		return false;

	const char *value = filter->condition.value;

	filter->amount = unit_parse(unit_of_key(filter->column->key), value);
	if (!strcmp(filter->column->key, "bound") && !names_a_part(value)) {
		error_set(error, "no run can be bound by '%s'", value);
		return error_remedy(error, "Write compute, memory, communication, synchronization, "
					   "io, gpu, system, cpu_wait or idle.");
	}
	/* The text shows a blank before the hour. */
	snprintf(filter->date, sizeof(filter->date), "%s", value);
	if (strchr(filter->date, ' '))
		*strchr(filter->date, ' ') = 'T';
	if (is_date(filter->column) && !is_start_of_date(filter->date)) {
		error_set(error, "cannot use '%s' as a date", value);
		return error_remedy(
			error, "Write it like 2031-05, 2031-05-17 or 2031-05-17T08:30, in UTC.");
	}
	if (filter->column->is_text || !isnan(filter->amount))
		return true;
	error_set(error, "cannot use '%s' as an amount of %s", value, filter->column->key);
	return error_remedy(error, "Write it like 8, 90s, 1h or 4G.");
}

static bool passes(const struct summary *run, const struct run_filter *filter)
{
	const struct condition *condition = &filter->condition;
	const char *text = json_text_at(run->row, filter->column->key);
	double number = json_number_at(run->row, filter->column->key);
	bool is_ordering = !(condition->relations & RELATION_BELOW) !=
			   !(condition->relations & RELATION_ABOVE);

	if (!filter->column->is_text)
		return !isnan(number) && condition_holds(condition, ORDER(number, filter->amount));
	if (!text)
		return !is_ordering && condition_holds(condition, 1);
	if (is_date(filter->column))
		return condition_holds(condition,
				       strncmp(text, filter->date, strlen(filter->date)));
	return condition_holds(condition, is_ordering
						  ? strverscmp(text, condition->value)
						  : fnmatch(condition->value, text, FNM_CASEFOLD));
}

static void keep_if(summary_list *runs, size_t *kept, struct summary *run, bool is_kept)
{
	if (is_kept)
		runs->items[(*kept)++] = *run;
	else
		json_decref(run->row);
}

void selection_filter(summary_list *runs, const struct run_filter *filter)
{
	size_t kept = 0;

	array_each (run, runs)
		keep_if(runs, &kept, run, passes(run, filter));
	runs->count = kept;
}

void selection_measure(summary_list *runs, const struct signature *from, const char *own)
{
	size_t kept = 0;

	array_each (run, runs) {
		double distance = signature_distance(from, &run->signature);

		json_object_set_new(run->row, "distance", json_figure(distance));
		keep_if(runs, &kept, run,
			distance > 0 || (distance == 0 &&
					 !file_is_same(json_text_at(run->row, "path"), own)));
	}
	runs->count = kept;
}

struct sort_key {
	const char *text;
	double number;
	int direction;
	size_t place;
	struct summary run;
};

static int compare_keys(const void *first, const void *second)
{
	const struct sort_key *a = first, *b = second;
	int order = a->text && b->text ? strverscmp(a->text, b->text) : ORDER(a->number, b->number);

	return ORDER(!a->text && isnan(a->number), !b->text && isnan(b->number))
		       ?: a->direction * ORDER(order, 0) ?: ORDER(a->place, b->place);
}

void selection_sort(summary_list *runs, const struct summary_column *column, bool is_reversed)
{
	bool rises = column->is_text ? !is_date(column)
				     : text_is_in(column->key, NAME_LIST("distance", "class"));
	ARRAY(struct sort_key) keys = {0};

	array_each (run, runs)
		array_push(&keys, {json_text_at(run->row, column->key),
				   json_number_at(run->row, column->key),
				   rises != is_reversed ? 1 : -1, keys.count, *run});
	array_sort(&keys, compare_keys);
	for (size_t i = 0; i < keys.count; i++)
		runs->items[i] = keys.items[i].run;
	array_free(&keys);
}

void selection_cut(summary_list *runs, size_t most)
{
	while (runs->count > most)
		json_decref(runs->items[--runs->count].row);
}
