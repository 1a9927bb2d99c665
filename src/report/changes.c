#include "report/changes.h"

#include <string.h>

#include "base/text.h"
#include "compare/condition.h"
#include "report/page.h"

#define LEAST_PART 0.02
#define LEAST_FIGURE 0.05
#define MOST_ROWS 8
#define LONGEST_NAME 30
#define LONGEST_SETTING 58

static bool is_part(const json_t *change)
{
	const char *key = json_text_at(change, "key");

	return text_starts_with(key, "time.") || !strcmp(key, "runtime.startup_s");
}

static bool is_run_time(const json_t *change)
{
	return !strcmp(json_text_at(change, "key"), "wall_s");
}

bool change_is_notable(const json_t *change)
{
	return !is_run_time(change) &&
	       json_number_at(change, "size") >= (is_part(change) ? LEAST_PART : LEAST_FIGURE);
}

char *changes_verdict(const json_t *baseline, const json_t *comparison)
{
	AUTO_FREE char *older = text_abridged(json_text_at(baseline, "name"), LONGEST_NAME);
	AUTO_FREE char *newer = text_abridged(json_text_at(comparison, "name"), LONGEST_NAME);
	json_t *time = NULL;
	size_t index;

	json_array_foreach (json_at(comparison, "changes"), index, time)
		if (is_run_time(time))
			break;

	double before = json_number_at(time, "before"), after = json_number_at(time, "after");
	double relative = json_number_at(time, "relative_change");
	AUTO_FREE char *times =
		alloc_printf("%s against %s", SECONDS_TEXT(after), SECONDS_TEXT(before));

	if (before == after)
		return alloc_printf("%s takes as long as %s: %s.", newer, older,
				    SECONDS_TEXT(after));
	if (json_is_true(json_at(time, "is_noise")))
		return alloc_printf("%s and %s differ within the noise: %s.", newer, older, times);
	if (isnan(relative))
		return alloc_printf("%s takes longer than %s: %s.", newer, older, times);
	if (relative >= 1)
		return alloc_printf("%s takes %.1f times as long as %s: %s.", newer, 1 + relative,
				    older, times);
	return alloc_printf("%s takes %s %s time than %s: %s.", newer, SHARE_TEXT(fabs(relative)),
			    relative > 0 ? "more" : "less", older, times);
}

static void add_change(struct page *page, const json_t *change)
{
	enum unit unit = unit_of_key(json_text_at(change, "key"));
	double amount = json_number_at(change, "change"), margin = json_number_at(change, "margin");
	double relative = json_number_at(change, "relative_change");
	bool is_noise = json_is_true(json_at(change, "is_noise"));
	char step[2 * UNITS_TEXT_BYTES], remark[2 * UNITS_TEXT_BYTES] = "";

	if (unit == UNIT_OF_SHARE)
		snprintf(step, sizeof(step), "%+.0f points", 100 * amount);
	else
		snprintf(step, sizeof(step), "%c%s", amount < 0 ? '-' : '+',
			 UNIT_TEXT_OF(unit, fabs(amount)));
	if (is_noise)
		snprintf(remark, sizeof(remark), "  noise");
	else if (is_part(change) && margin > 0)
		snprintf(remark, sizeof(remark), "  +/- %s", SECONDS_TEXT(margin));
	else if (!is_part(change) && unit != UNIT_OF_SHARE && !isnan(relative))
		snprintf(remark, sizeof(remark), relative >= 1 ? "  %.1f times" : "  %+.0f%%",
			 relative >= 1 ? 1 + relative : 100 * relative);
	page_line(page, is_noise ? STYLE_FAINT : STYLE_PLAIN, "  %-20s %11s -> %11s %12s%s",
		  json_text_at(change, "label"),
		  UNIT_TEXT_OF(unit, json_number_at(change, "before")),
		  UNIT_TEXT_OF(unit, json_number_at(change, "after")), step, remark);
}

static void add_section(struct page *page, const char *title, struct page *section)
{
	if (section->lines.count) {
		page_line(page, STYLE_PLAIN, "%s", "");
		page_line(page, STYLE_STRONG, "%s", title);
	}
	page_append(page, section);
}

static void add_changes(struct page *page, const json_t *comparison, bool of_parts)
{
	struct page rows = {0};
	size_t index, left = 0;
	json_t *change;

	json_array_foreach (json_at(comparison, "changes"), index, change) {
		if (is_part(change) != of_parts || !change_is_notable(change))
			continue;
		if (rows.lines.count < MOST_ROWS)
			add_change(&rows, change);
		else
			left++;
	}
	if (left)
		page_line(&rows, STYLE_FAINT, "  %zu more with --format json", left);
	add_section(page, of_parts ? "Where the time went" : "Other figures", &rows);
}

static void add_findings(struct page *page, const json_t *findings, const char *label)
{
	json_t *finding;
	size_t index;

	json_array_foreach (findings, index, finding)
		page_paragraph(page, STYLE_PLAIN, label, json_text_at(finding, "summary") ?: json_text_at(finding, "id") ?: "");
}

/* Two commands may differ only far from their ends. */
static char *from_difference(const char *text, const char *other)
{
	size_t word = 0;

	for (size_t i = 0; text[i] && text[i] == other[i]; i++)
		word = text[i] == ' ' ? i : word;

	AUTO_FREE char *rest = word && strlen(text) > LONGEST_SETTING
				       ? alloc_printf("...%s", text + word)
				       : alloc_string(text);

	return text_abridged(rest, LONGEST_SETTING);
}

static void add_settings(struct page *page, const json_t *comparison)
{
	struct page rows = {0};
	json_t *setting;
	size_t index;

	json_array_foreach (json_at(comparison, "settings"), index, setting) {
		const char *key = json_text_at(setting, "key"),
			   *name = strchr(key, '.') ? strchr(key, '.') + 1 : key;
		const char *before = json_text_at(setting, "before") ?: "-",
			   *after = json_text_at(setting, "after") ?: "-";
		AUTO_FREE char *older = from_difference(before, after);
		AUTO_FREE char *newer = from_difference(after, before);

		if (text_columns(older) + text_columns(newer) <= LONGEST_SETTING) {
			page_line(&rows, STYLE_PLAIN, "  %-14s %s -> %s", name, older, newer);
			continue;
		}
		page_line(&rows, STYLE_PLAIN, "  %-14s %s", name, older);
		page_line(&rows, STYLE_PLAIN, "  %11s -> %s", "", newer);
	}
	add_section(page, "Set-up", &rows);
}

static void add_gates(struct page *page, const json_t *comparison)
{
	struct page rows = {0};
	json_t *gate;
	size_t index;

	json_array_foreach (json_at(comparison, "gates"), index, gate) {
		bool has_failed = json_is_true(json_at(gate, "failed"));
		AUTO_FREE char *text = alloc_printf("%s: %s.", json_text_at(gate, "condition"),
						    json_text_at(gate, "reason"));

		page_paragraph(&rows, has_failed ? STYLE_WARNING : STYLE_PLAIN,
			       has_failed ? "  FAILED  " : "  passed  ", text);
	}
	add_section(page, "--fail-if", &rows);
}

static void add_doubts(struct page *page, const json_t *baseline, const json_t *comparison)
{
	double before = json_number_at(baseline, "runs"),
	       after = json_number_at(comparison, "runs");
	size_t unmatched = json_array_size(json_at(comparison, "not_comparable"));

	if (before + after > 2)
		page_line(page, STYLE_FAINT,
			  "Means of %.0f run%s against %.0f. Noise is judged at 95%%.", after,
			  PLURAL(after), before);
	else
		page_line(page, STYLE_FAINT,
			  "With one run of each, noise cannot be told from change.");
	if (json_number_at(baseline, "unfinished_runs") +
		    json_number_at(comparison, "unfinished_runs") >
	    0)
		page_line(page, STYLE_WARNING,
			  "A run failed or did not finish, so the times may not be of the same "
			  "work.");
	if (unmatched)
		page_line(page, STYLE_FAINT,
			  "%zu figure%s measured on one side only, and left out.", unmatched,
			  unmatched == 1 ? " was" : "s were");
}

void changes_print(const json_t *result, FILE *stream)
{
	CLEANUP(page_free) struct page page = {0};
	const json_t *baseline = json_at(result, "baseline");
	json_t *comparison;
	size_t index;

	json_array_foreach (json_at(result, "comparisons"), index, comparison) {
		AUTO_FREE char *verdict = changes_verdict(baseline, comparison);
		struct page findings = {0};

		if (index)
			page_line(&page, STYLE_PLAIN, "%s", "");
		page_paragraph(&page, STYLE_STRONG, "", verdict);
		if (json_text_at(comparison, "likeness"))
			page_line(&page, STYLE_PLAIN,
				  "Their behaviour is %s, at a distance of %.2f.",
				  json_text_at(comparison, "likeness"),
				  json_number_at(comparison, "distance"));
		add_doubts(&page, baseline, comparison);
		add_changes(&page, comparison, true);
		add_changes(&page, comparison, false);
		add_findings(&findings, json_at(comparison, "new_findings"), "  new   ");
		add_findings(&findings, json_at(comparison, "gone_findings"), "  gone  ");
		add_section(&page, "Findings", &findings);
		add_settings(&page, comparison);
		add_gates(&page, comparison);
	}
	page_print(&page, stream);
}
