#include "report/changes.h"

#include <string.h>
#include <sys/param.h>

#include "base/text.h"
#include "report/table.h"

#define LEAST_PART 0.02
#define LEAST_FIGURE 0.05
#define MOST_ROWS 8
#define LONGEST_NAME 30
#define LONGEST_SETTING 55
#define LONGEST_FUNCTION 37

static bool is_part(const struct figure_change *change)
{
	return change->measure->part != PART_COUNT ||
	       change->measure->offset == offsetof(struct fingerprint, runtime.startup_s);
}

bool change_is_notable(const struct figure_change *change)
{
	return change->measure->offset != offsetof(struct fingerprint, wall_s) &&
	       change->size >= (is_part(change) ? LEAST_PART : LEAST_FIGURE);
}

char *changes_verdict(const struct variant_comparison *comparison)
{
	AUTO_FREE char *older = text_abridged(comparison->before->name, LONGEST_NAME);
	AUTO_FREE char *newer = text_abridged(comparison->after->name, LONGEST_NAME);
	const struct figure_change *time = &comparison->wall_time;
	double relative = time->relative_change;
	AUTO_FREE char *times = alloc_printf("%s against %s", SECONDS_TEXT(time->after),
					     SECONDS_TEXT(time->before));

	if (time->before == time->after)
		return alloc_printf("%s takes as long as %s: %s.", newer, older,
				    SECONDS_TEXT(time->after));
	if (time->is_noise.is_true)
		return alloc_printf("%s and %s differ within the noise: %s.", newer, older, times);
	if (time->may_be_noise)
		return alloc_printf("%s and %s differ by %s, which may be noise: %s.", newer, older,
				    SHARE_TEXT(fabs(relative)), times);
	if (isnan(relative))
		return alloc_printf("%s takes longer than %s: %s.", newer, older, times);
	if (relative >= 1)
		return alloc_printf("%s takes %.1f times as long as %s: %s.", newer, 1 + relative,
				    older, times);
	return alloc_printf("%s takes %s %s time than %s: %s.", newer, SHARE_TEXT(fabs(relative)),
			    relative > 0 ? "more" : "less", older, times);
}

/* The least widths keep the two tables of a comparison in line with each other. */
static const struct table_column change_columns[] = {
	{.heading = "", .min_width = 20},
	{.heading = "", .is_right = true, .min_width = 11},
	{.heading = ""},
	{.heading = "", .is_right = true, .min_width = 11},
	{.heading = "", .is_right = true, .min_width = 12},
	{.heading = ""},
};

static void fill_change(struct table_row *row, size_t index, const void *changes)
{
	const struct figure_change *change = ((const struct figure_change *const *)changes)[index];
	enum unit unit = change->measure->unit;
	double relative = change->relative_change;

	table_style(row, change->is_noise.is_true ? STYLE_FAINT : STYLE_PLAIN);
	table_text(row, change->measure->label);
	table_text(row, UNIT_TEXT_OF(unit, change->before));
	table_text(row, "->");
	table_text(row, UNIT_TEXT_OF(unit, change->after));
	table_number(row, change->change);
	if (unit == UNIT_OF_SHARE)
		table_show(row, "%+.0f points", 100 * change->change);
	else
		table_show(row, "%c%s", change->change < 0 ? '-' : '+',
			   UNIT_TEXT_OF(unit, fabs(change->change)));
	table_text(row, "");
	if (change->is_noise.is_true)
		table_show(row, " noise");
	else if (is_part(change) && change->margin > 0)
		table_show(row, " +/- %s", SECONDS_TEXT(change->margin));
	else if (!is_part(change) && unit != UNIT_OF_SHARE && !isnan(relative))
		table_show(row, relative >= 1 ? " %.1f times" : " %+.0f%%",
			   relative >= 1 ? 1 + relative : 100 * relative);
}

static void add_title(struct page *page, const char *title, size_t rows)
{
	if (rows) {
		page_line(page, STYLE_PLAIN, "%s", "");
		page_line(page, STYLE_STRONG, "%s", title);
	}
}

static void add_changes(struct page *page, const struct variant_comparison *comparison,
			bool of_parts)
{
	ARRAY(const struct figure_change *) rows = {0};

	array_each (change, &comparison->changes)
		if (is_part(change) == of_parts && change_is_notable(change))
			array_push(&rows, {change});
	add_title(page, of_parts ? "Where the time went" : "Other figures", rows.count);
	table_add(&(struct table_spec){change_columns, COUNT_OF(change_columns),
				       MIN(rows.count, MOST_ROWS), fill_change, rows.items,
				       .indent = "  ", .gap = 1, .last_column_room = 1},
		  page);
	if (rows.count > MOST_ROWS)
		page_line(page, STYLE_FAINT, "  %zu more with --format json",
			  rows.count - MOST_ROWS);
	array_free(&rows);
}

static const struct table_column function_columns[] = {
	{.heading = "", .min_width = 20, .max_width = LONGEST_FUNCTION},
	{.heading = "", .is_right = true, .min_width = 11, .unit = UNIT_OF_SECONDS},
	{.heading = ""},
	{.heading = "", .is_right = true, .min_width = 11, .unit = UNIT_OF_SECONDS},
	{.heading = "", .is_right = true, .min_width = 12},
};

static void fill_function(struct table_row *row, size_t index, const void *functions)
{
	const struct function_change *function = (const struct function_change *)functions + index;
	const char *mark = function->is_hot_spot ? " *" : "";

	table_text(row, function->name);
	if (function->file)
		table_show(row, "%s (%s)%s", function->name, function->file, mark);
	else
		table_show(row, "%s%s", function->name, mark);
	table_number(row, function->before_s);
	table_text(row, "->");
	table_number(row, function->after_s);
	table_number(row, function->change_s);
	table_show(row, "%c%s", function->change_s < 0 ? '-' : '+',
		   SECONDS_TEXT(fabs(function->change_s)));
}

static void add_functions(struct page *page, const struct variant_comparison *comparison)
{
	size_t count = comparison->functions.count;
	bool has_hot_spot = false;

	if (!comparison->before->functions.runs && !comparison->after->functions.runs)
		return;
	add_title(page, "Functions (self time, summed over threads)", 1);
	if (comparison->functions_absence) {
		AUTO_FREE char *text =
			alloc_printf("Not compared: %s.", comparison->functions_absence);

		page_paragraph(page, STYLE_FAINT, "  ", text);
		return;
	}
	table_add(&(struct table_spec){function_columns, COUNT_OF(function_columns),
				       MIN(count, MOST_ROWS), fill_function,
				       comparison->functions.items, .indent = "  ", .gap = 1},
		  page);
	for (size_t i = 0; i < MIN(count, MOST_ROWS); i++)
		has_hot_spot |= comparison->functions.items[i].is_hot_spot;
	if (has_hot_spot)
		page_line(page, STYLE_FAINT, "  * with its calls into libraries");
	if (comparison->functions_caveat)
		page_paragraph(page, STYLE_PLAIN, "  ", comparison->functions_caveat);
	else if (!count)
		page_line(page, STYLE_FAINT, "  None changed by more than noise.");
	if (count > MOST_ROWS)
		page_line(page, STYLE_FAINT, "  %zu more with --format json", count - MOST_ROWS);
}

static void add_findings(struct page *page, const finding_references *findings, const char *label)
{
	array_each (finding, findings)
		page_paragraph(page, STYLE_PLAIN, label, (*finding)->summary ?: (*finding)->id ?: "");
}

/* Two long commands may differ only in the middle, so the words that both start with are cut. */
static char *from_first_difference(const char *text, const char *other)
{
	size_t word = 0;

	for (size_t i = 0; text[i] && text[i] == other[i]; i++)
		word = text[i] == ' ' ? i : word;

	AUTO_FREE char *rest = word && strlen(text) > LONGEST_SETTING
				       ? alloc_printf("...%s", text + word)
				       : alloc_string(text);

	return text_abridged(rest, LONGEST_SETTING);
}

static void add_setting(struct page *page, const struct setting_change *setting)
{
	const char *name = setting->label;
	const char *before = setting->before ?: "-", *after = setting->after ?: "-";
	AUTO_FREE char *older = from_first_difference(before, after);
	AUTO_FREE char *newer = from_first_difference(after, before);

	if (text_columns(older) + text_columns(newer) <= LONGEST_SETTING) {
		page_line(page, STYLE_PLAIN, "  %-17s %s -> %s", name, older, newer);
		return;
	}
	page_line(page, STYLE_PLAIN, "  %-17s %s", name, older);
	page_line(page, STYLE_PLAIN, "  %14s -> %s", "", newer);
}

static void add_gate(struct page *page, const struct gate_result *result)
{
	AUTO_FREE char *text = alloc_printf("%s: %s.", result->gate->text, result->reason);

	page_paragraph(page, result->has_failed ? STYLE_WARNING : STYLE_PLAIN,
		       result->has_failed ? "  FAILED  " : "  passed  ", text);
}

static void add_caveats(struct page *page, const struct variant_comparison *comparison)
{
	const struct variant *before = comparison->before, *after = comparison->after;
	size_t unmatched = comparison->not_comparable.count;

	if (before->runs + after->runs > 2)
		page_line(page, STYLE_FAINT,
			  "Means of %zu run%s against %zu. Changes are tested at 95%% confidence.",
			  after->runs, PLURAL(after->runs), before->runs);
	else
		page_line(page, STYLE_FAINT,
			  "With only one run of each, a difference may be run-to-run noise.");
	if (before->unfinished_runs || after->unfinished_runs)
		page_line(page, STYLE_WARNING,
			  "A run failed or did not finish, so the runs may have done different "
			  "work.");
	if (unmatched)
		page_line(page, STYLE_FAINT,
			  "%zu figure%s measured on only one side, and not compared.", unmatched,
			  unmatched == 1 ? " was" : "s were");
}

static void add_comparison(struct page *page, const struct variant_comparison *comparison)
{
	AUTO_FREE char *verdict = changes_verdict(comparison);

	page_paragraph(page, STYLE_STRONG, "", verdict);
	if (!isnan(comparison->distance))
		page_line(page, STYLE_PLAIN, "Their behaviour is %s, at a distance of %.2f.",
			  signature_likeness(comparison->distance), comparison->distance);
	add_caveats(page, comparison);
	add_title(page, "Set-up", comparison->settings.count);
	array_each (setting, &comparison->settings)
		add_setting(page, setting);
	add_changes(page, comparison, true);
	add_functions(page, comparison);
	add_changes(page, comparison, false);
	add_title(page, "Findings",
		  comparison->new_findings.count + comparison->gone_findings.count +
			  comparison->unchecked_findings.count);
	add_findings(page, &comparison->new_findings, "  new   ");
	add_findings(page, &comparison->gone_findings, "  gone  ");
	add_findings(page, &comparison->unchecked_findings, "  not checked  ");
	if (comparison->unchecked_findings.count)
		page_paragraph(page, STYLE_FAINT, "  ",
			       "These may still apply. The second variant was too short to check "
			       "for them, or its recording lacks the data.");
	add_title(page, "--fail-if", comparison->gates.count);
	array_each (result, &comparison->gates)
		add_gate(page, result);
}

void changes_print(const comparison_list *comparisons, FILE *stream)
{
	CLEANUP(page_free) struct page page = {0};

	array_each (comparison, comparisons) {
		if (comparison != comparisons->items)
			page_line(&page, STYLE_PLAIN, "%s", "");
		add_comparison(&page, comparison);
	}
	page_print(&page, stream);
}
