#include "report/plans.h"

#include <stdarg.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "report/page.h"

#define NUMBER(key) json_number_at(row, key)
#define TIME(key) SECONDS_TEXT(NUMBER(key))
#define IS(key) json_is_true(json_object_get(row, key))
#define NAME_COLUMNS 18
#define JOB_COLUMNS 30
#define MOST_JOBS 20
#define SMALLEST_PART 0.01
#define KILOWATT_HOUR_J 3.6e6

__attribute__((format(printf, 3, 4))) static void tell(struct page *page, enum style style,
						       const char *format, ...)
{
	char text[1024];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);

	AUTO_FREE char *printable = text_printable(text, 0);

	page_paragraph(page, style, "", printable);
}

static void add_doubts(struct page *page, const json_t *row)
{
	json_t *note;
	size_t index;

	json_array_foreach (json_object_get(row, "notes"), index, note)
		tell(page, STYLE_WARNING, "%s", json_text_at(note, "text"));
	if (json_text_at(row, "storage"))
		tell(page, STYLE_FAINT, "Its files are taken to be on %s.",
		     json_text_at(row, "storage"));
	if (NUMBER("observations") > 0)
		tell(page, STYLE_FAINT, "Corrected by %.0f job%s that ran on both.",
		     NUMBER("observations"), PLURAL(NUMBER("observations")));
}

void report_prediction(const json_t *row, FILE *stream)
{
	CLEANUP(page_free) struct page page = {0};
	const char *changed = json_text_at(row, "changed_most"), *name;
	double least_s = SMALLEST_PART * fmax(NUMBER("wall_s"), NUMBER("source_wall_s"));
	json_t *part;

	if (json_text_at(row, "ruled_out"))
		tell(&page, STYLE_WARNING, "The job cannot run on %s as it is: %s.",
		     json_text_at(row, "target"), json_text_at(row, "ruled_out"));
	tell(&page, STYLE_STRONG, "About %s on %s, likely between %s and %s.", TIME("wall_s"),
	     json_text_at(row, "target"), TIME("low_s"), TIME("high_s"));
	tell(&page, STYLE_PLAIN, "It took %s on %s.", TIME("source_wall_s"),
	     json_text_at(row, "source"));
	page_line(&page, STYLE_PLAIN, "%s", "");
	json_object_foreach (json_object_get(row, "parts"), name, part) {
		double from_s = json_number_at(part, "from_s"), to_s = json_number_at(part, "to_s");

		if (fmax(from_s, to_s) >= least_s)
			page_line(&page, STYLE_PLAIN, "  %-15s %12s -> %12s%s", name,
				  SECONDS_TEXT(from_s), SECONDS_TEXT(to_s),
				  changed && !strcmp(name, changed) ? "   changes most" : "");
	}
	add_doubts(&page, row);
	page_print(&page, stream);
}

void report_scaling(const json_t *row, FILE *stream)
{
	CLEANUP(page_free) struct page page = {0};

	tell(&page, STYLE_STRONG, "About %s on %.0f rank%s, likely between %s and %s.",
	     TIME("wall_s"), NUMBER("ranks"), PLURAL(NUMBER("ranks")), TIME("low_s"),
	     TIME("high_s"));
	if (NUMBER("efficiency") >= 0) {
		tell(&page, STYLE_PLAIN, "That is an efficiency of %s against %.0f rank%s.",
		     SHARE_TEXT(NUMBER("efficiency")), NUMBER("least_ranks_seen"),
		     PLURAL(NUMBER("least_ranks_seen")));
		if (NUMBER("most_ranks") <= NUMBER("most_ranks_seen"))
			tell(&page, STYLE_PLAIN, "For %s or more, use at most %.0f.",
			     SHARE_TEXT(NUMBER("wanted_efficiency")), NUMBER("most_ranks"));
		else if (NUMBER("most_ranks") > 0)
			tell(&page, STYLE_PLAIN,
			     "It should stay at %s or more up to %.0f, which is beyond these runs.",
			     SHARE_TEXT(NUMBER("wanted_efficiency")), NUMBER("most_ranks"));
		else
			tell(&page, STYLE_PLAIN,
			     "These runs show no limit to its scaling. Try more ranks.");
		tell(&page, STYLE_FAINT,
		     "From %.0f runs: %s is serial, %s is divided among the ranks, and each "
		     "doubling of them adds %s.",
		     NUMBER("runs"), TIME("model.serial_s"), TIME("model.parallel_s"),
		     TIME("model.communication_s"));
	}
	if (IS("is_poor_fit"))
		tell(&page, STYLE_WARNING,
		     "The model fits these runs badly. Check that they are of one job, and that "
		     "sizes are in their order.");
	if (NUMBER("model.size_exponent") > 0)
		tell(&page, STYLE_FAINT, "The work grows as the input size to the power %.2f.",
		     NUMBER("model.size_exponent"));
	page_print(&page, stream);
}

#define FIGURE_TEXT(value) figure_text((char[UNITS_TEXT_BYTES]){0}, value)

static const char *figure_text(char text[UNITS_TEXT_BYTES], double value)
{
	if (isnan(value))
		return "-";
	snprintf(text, UNITS_TEXT_BYTES, value >= 100 ? "%.0f" : "%.3g", value);
	return text;
}

/* printf pads by bytes. */
static char *padded(const char *text, size_t columns)
{
	AUTO_FREE char *brief = text_abridged(text ?: "-", columns);

	return alloc_printf("%s%*s", brief, (int)(columns - text_columns(brief)), "");
}

void report_ranking(const json_t *placement, FILE *stream)
{
	CLEANUP(page_free) struct page page = {0};
	const json_t *ranking = json_object_get(placement, "ranking"),
		     *best = json_array_get(ranking, 0);
	json_t *row;
	size_t index;

	if (best) {
		tell(&page, STYLE_STRONG, "Run it on %s. It took %s on %s.",
		     json_text_at(best, "target"),
		     SECONDS_TEXT(json_number_at(best, "source_wall_s")),
		     json_text_at(best, "source"));
		page_line(&page, STYLE_FAINT, "%-*s %12s %26s %8s %8s", NAME_COLUMNS, "", "time",
			  "likely", "cost", "kWh");
	} else {
		tell(&page, STYLE_WARNING, "No target will do.");
	}
	json_array_foreach (ranking, index, row) {
		AUTO_FREE char *name = padded(json_text_at(row, "target"), NAME_COLUMNS);
		AUTO_FREE char *interval = alloc_printf("%s to %s", TIME("low_s"), TIME("high_s"));

		page_line(&page, STYLE_PLAIN, "%s %12s %26s %8s %8s", name, TIME("wall_s"),
			  interval, FIGURE_TEXT(NUMBER("cost")),
			  FIGURE_TEXT(NUMBER("energy_j") / KILOWATT_HOUR_J));
	}
	json_array_foreach (json_object_get(placement, "ruled_out"), index, row)
		tell(&page, STYLE_PLAIN, "Not %s: %s.", json_text_at(row, "target"),
		     json_text_at(row, "ruled_out"));
	if (best)
		add_doubts(&page, best);
	page_print(&page, stream);
}

static void add_totals(struct page *page, const char *label, const json_t *row)
{
	page_line(page, STYLE_PLAIN, "%-24s %12s %12s %10s %10s", label, TIME("makespan_s"),
		  TIME("mean_end_s"), FIGURE_TEXT(NUMBER("cost")),
		  FIGURE_TEXT(NUMBER("energy_j") / KILOWATT_HOUR_J));
}

void report_batch(const json_t *placement, FILE *stream)
{
	CLEANUP(page_free) struct page page = {0};
	const json_t *jobs = json_object_get(placement, "jobs");
	size_t index, unplaced = 0;
	json_t *row;

	page_line(&page, STYLE_FAINT, "%-24s %12s %12s %10s %10s", "", "last end", "mean end",
		  "cost", "kWh");
	add_totals(&page, "This plan", json_object_get(placement, "planned"));
	if (json_at(placement, "planned_high"))
		add_totals(&page, "  at the most", json_object_get(placement, "planned_high"));
	add_totals(&page, "First come, first served", json_object_get(placement, "first_come"));
	page_line(&page, STYLE_PLAIN, "%s", "");
	page_line(&page, STYLE_FAINT, "%-*s %-*s %12s %12s", JOB_COLUMNS, "job", NAME_COLUMNS,
		  "target", "start", "time");
	json_array_foreach (jobs, index, row) {
		const char *job = json_text_at(row, "name") ?: json_text_at(row, "id");
		AUTO_FREE char *name = padded(job, JOB_COLUMNS);
		AUTO_FREE char *target = padded(json_text_at(row, "target"), NAME_COLUMNS);

		if (!json_text_at(row, "target") && unplaced++ < MOST_JOBS)
			tell(&page, STYLE_WARNING, "%s: %s.", job ?: "A job",
			     json_text_at(row, "ruled_out"));
		else if (index < MOST_JOBS)
			page_line(&page, STYLE_PLAIN, "%s %s %12s %12s", name, target,
				  TIME("start_s"), TIME("wall_s"));
	}
	if (index > MOST_JOBS)
		tell(&page, STYLE_FAINT, "--format json lists all %zu jobs.", index);
	if (unplaced)
		tell(&page, STYLE_WARNING, "The figures leave out %zu job%s with no place.",
		     unplaced, PLURAL(unplaced));
	add_doubts(&page, placement);
	if (json_is_false(json_object_get(placement, "within_limits")))
		tell(&page, STYLE_WARNING,
		     "No plan was found that keeps the deadline and the budget.");
	page_print(&page, stream);
}
