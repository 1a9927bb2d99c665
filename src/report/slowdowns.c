#include "report/slowdowns.h"

#include "base/text.h"
#include "base/units.h"
#include "model/schema/writer.h"
#include "report/page.h"

#define LONGEST_NAME 40
#define LONGEST_CHANGE 400
#define INDENT "  "

static void add_side(struct page *page, const char *label, const struct regression_side *side)
{
	AUTO_FREE char *input = alloc_printf(", reading %s", BYTES_TEXT(side->read_bytes));

	page_line(page, STYLE_PLAIN, INDENT "%-7s %s in %s jobs from %.10s %.5s%s", label,
		  SECONDS_TEXT(side->wall_s), COUNT_TEXT(side->jobs), side->started_at,
		  side->started_at + sizeof("2031-05-17"), isnan(side->read_bytes) ? "" : input);
}

static void add_regression(struct page *page, const struct regression *found, const char *folder)
{
	AUTO_FREE char *name = text_abridged(found->name, LONGEST_NAME);
	AUTO_FREE char *change = text_printable(found->change ?: "", LONGEST_CHANGE);
	AUTO_FREE char *place = text_shell_word(folder);
	AUTO_FREE char *command =
		alloc_printf(INDENT "whorl compare %s %s %s", place, found->before.example ?: "",
			     found->after.example ?: "");
	AUTO_FREE char *title =
		alloc_printf("%s%s%s takes %.1f times as long", name, found->user ? " of " : "",
			     found->user ?: "", found->slowdown);

	page_paragraph(page, STYLE_STRONG, "", title);
	if (found->cpus > 0)
		page_line(page, STYLE_PLAIN, INDENT "%s%son %s CPU%s; %.*f extra core-hours so far",
			  found->program ?: "", found->program ? " " : "", COUNT_TEXT(found->cpus),
			  PLURAL(found->cpus), found->extra_core_hours < 10 ? 2 : 0,
			  found->extra_core_hours);
	add_side(page, "before", &found->before);
	add_side(page, "after", &found->after);
	page_paragraph(page, STYLE_PLAIN, INDENT, change);
	if (isnan(found->before.read_bytes + found->after.read_bytes))
		page_line(page, STYLE_WARNING,
			  INDENT "The bytes read are not known, so the inputs may have grown.");
	if (found->program && found->before.example && found->after.example)
		page_whole_line(page, STYLE_FAINT, command);
	page_line(page, STYLE_PLAIN, "%s", "");
}

static void add_count(struct page *page, double count, const char *what)
{
	if (count)
		page_line(page, STYLE_FAINT, "%s: %s", what, COUNT_TEXT(count));
}

static void add_totals(struct page *page, const struct regression_report *report)
{
	AUTO_FREE char *text =
		report->tested
			? alloc_printf("%s of %s group%s of like jobs got significantly slower (%s "
				       "completed jobs scanned).",
				       report->regressions.count
					       ? COUNT_TEXT(report->regressions.count)
					       : "None",
				       COUNT_TEXT(report->tested), PLURAL(report->tested),
				       COUNT_TEXT(report->jobs))
			: alloc_printf(
				  "Nothing could be tested in %s completed, named job%s. A name "
				  "needs at least %d runs on each side, with the same user, "
				  "program, partition, nodes and CPUs. An array, or jobs that ran "
				  "at the same time, count as one run.",
				  COUNT_TEXT(report->jobs), PLURAL(report->jobs),
				  SLOWDOWN_LEAST_RUNS);

	page_paragraph(page, STYLE_PLAIN, "", text);
	add_count(page, report->unconfirmed, "Slower, but within chance among so many groups");
	add_count(page, report->larger_inputs, "Slower, but with larger inputs");
	add_count(page, report->dropped_jobs, "Older jobs that the scan had no room for");
}

void slowdowns_print(const struct regression_report *report, const char *folder, enum format format,
		     FILE *stream)
{
	CLEANUP(page_free) struct page page = {0};

	if (format == FORMAT_JSON) {
		AUTO_JSON json_t *json = schema_to_json(regression_report_schema(), report);

		json_print(json, stream);
		return;
	}
	array_each (found, &report->regressions)
		add_regression(&page, found, folder);
	add_totals(&page, report);
	page_print(&page, stream);
}
