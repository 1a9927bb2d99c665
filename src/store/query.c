#include "store/query.h"

#include <fnmatch.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

#include "base/file.h"
#include "base/text.h"

static const struct {
	const char *name, *key;
} aliases[] = {
	{"profile", "path"},	   {"name", "program"}, {"job", "job_id"},
	{"started", "started_at"}, {"time", "wall_s"},	{"cores", "cores_busy"},
	{"memory", "peak_bytes"},
};

static const char *alias_of(const struct schema_key *column)
{
	for (size_t i = 0; i < COUNT_OF(aliases); i++)
		if (!strcmp(column->name, aliases[i].key))
			return aliases[i].name;
	return column->name;
}

/* A prefix of a name is a better match than any misspelling. */
static size_t distance_to(const char *name, const struct schema_key *column)
{
	if (text_starts_with(column->name, name) || text_starts_with(alias_of(column), name))
		return 0;
	return MIN(text_distance(name, column->name), text_distance(name, alias_of(column)));
}

const struct schema_key *query_column(const char *name, struct error *error)
{
	const struct schema_key *nearest = run_row_schema()->keys;

	schema_each_key (column, run_row_schema()) {
		if (!strcasecmp(name, column->name) || !strcasecmp(name, alias_of(column)))
			return column;
		if (distance_to(name, column) < distance_to(name, nearest))
			nearest = column;
	}
	error_set(error, "there is no column '%s'", name);
	error_remedy(error, "Did you mean %s? `whorl list --help` lists the columns.",
		     text_distance(name, alias_of(nearest)) < text_distance(name, nearest->name)
			     ? alias_of(nearest)
			     : nearest->name);
	return NULL;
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

bool query_parse_filter(struct run_filter *filter, const char *text, struct error *error)
{
	if (!condition_parse(&filter->condition, text, "time>1h", error) ||
	    !(filter->column = query_column(filter->condition.key, error)))
		return false;

	const char *value = filter->condition.value;

	filter->amount = unit_parse(unit_of_key(filter->column->name), value);
	if (COLUMN_IS(filter->column, bound) && !names_a_part(value)) {
		error_set(error, "no run can be bound by '%s'", value);
		return error_remedy(error, "Write compute, memory, communication, synchronization, "
					   "io, gpu, system, cpu_wait or idle.");
	}
	/* The text output has a space before the hour, so accept that too. */
	snprintf(filter->date, sizeof(filter->date), "%s", value);
	if (strchr(filter->date, ' '))
		*strchr(filter->date, ' ') = 'T';
	if (COLUMN_IS(filter->column, started_at) && !is_date_prefix(filter->date)) {
		error_set(error, "cannot use '%s' as a date", value);
		return error_remedy(
			error, "Write it like 2031-05, 2031-05-17 or 2031-05-17T08:30, in UTC.");
	}
	if (filter->column->type == SCHEMA_TEXT || !isnan(filter->amount))
		return true;
	error_set(error, "cannot use '%s' as an amount of %s", value, filter->column->name);
	return error_remedy(error, "Write it like 8, 90s, 1h or 4G.");
}

static bool passes(const struct run_summary *run, const struct run_filter *filter)
{
	const struct condition *condition = &filter->condition;
	const char *text = summary_text(run, filter->column);
	double number = summary_number(run, filter->column);
	bool is_ordering = !(condition->relations & RELATION_BELOW) !=
			   !(condition->relations & RELATION_ABOVE);

	if (filter->column->type != SCHEMA_TEXT)
		return !isnan(number) && condition_holds(condition, ORDER(number, filter->amount));
	if (!text)
		return !is_ordering && condition_holds(condition, 1);
	if (COLUMN_IS(filter->column, started_at))
		return condition_holds(condition,
				       strncmp(text, filter->date, strlen(filter->date)));
	return condition_holds(condition, is_ordering
						  ? strverscmp(text, condition->value)
						  : fnmatch(condition->value, text, FNM_CASEFOLD));
}

void query_filter(run_list *runs, const struct run_filter *filter)
{
	array_each (run, runs)
		if (!passes(*run, filter))
			summary_free(run);
	run_list_compact(runs);
}

void query_set_distances(run_list *runs, const struct signature *reference,
			 const char *reference_path)
{
	array_each (run, runs) {
		double distance = signature_distance(reference, &(*run)->signature);

		(*run)->row.distance = figure_rounded(distance);
		if (isnan(distance) ||
		    (!distance && file_is_same((*run)->row.path, reference_path)))
			summary_free(run);
	}
	run_list_compact(runs);
}

struct column_order {
	const struct schema_key *column;
	int direction;
};

static int compare_runs(const struct run_summary *a, const struct run_summary *b,
			const void *context)
{
	const struct column_order *by = context;
	const char *first_text = summary_text(a, by->column),
		   *second_text = summary_text(b, by->column);
	double first = summary_number(a, by->column), second = summary_number(b, by->column);
	int order = first_text && second_text ? strverscmp(first_text, second_text)
					      : ORDER(first, second);

	return ORDER(!first_text && isnan(first), !second_text && isnan(second))
		       ?: by->direction * ORDER(order, 0);
}

void query_sort(run_list *runs, const struct schema_key *column, bool is_reversed)
{
	bool ascends = column->type == SCHEMA_TEXT
			       ? !COLUMN_IS(column, started_at)
			       : COLUMN_IS(column, distance) || COLUMN_IS(column, class);

	run_list_sort(runs, compare_runs,
		      &(struct column_order){column, ascends != is_reversed ? 1 : -1});
}
