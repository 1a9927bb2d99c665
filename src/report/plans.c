#include "report/plans.h"

#include <stdarg.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "model/schema/writer.h"
#include "report/page.h"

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

static void add_notes(struct page *page, const struct result_note_list *notes)
{
	array_each (note, notes)
		tell(page, STYLE_WARNING, "%s", note->text);
}

static void add_caveats(struct page *page, const struct prediction *row)
{
	add_notes(page, &row->notes);
	if (row->storage)
		tell(page, STYLE_FAINT, "Its files are taken to be on %s.", row->storage);
	if (row->observations > 0)
		tell(page, STYLE_FAINT, "Corrected by %.0f job%s that ran on both.",
		     row->observations, PLURAL(row->observations));
}

void report_prediction(const struct prediction *row, FILE *stream)
{
	CLEANUP(page_free) struct page page = {0};
	const char *changed = row->changed_most < PART_COUNT ? part_names[row->changed_most] : "";
	double least_s = SMALLEST_PART * fmax(row->wall_s, row->source_wall_s);

	if (row->ruled_out)
		tell(&page, STYLE_WARNING, "The job cannot run on %s as it is: %s.", row->target,
		     row->ruled_out);
	tell(&page, STYLE_STRONG, "About %s on %s, likely between %s and %s.",
	     SECONDS_TEXT(row->wall_s), row->target, SECONDS_TEXT(row->low_s),
	     SECONDS_TEXT(row->high_s));
	tell(&page, STYLE_PLAIN, "It took %s on %s.", SECONDS_TEXT(row->source_wall_s),
	     row->source);
	page_line(&page, STYLE_PLAIN, "%s", "");
	array_each (part, &row->parts) {
		double from_s = part->times.from_s, to_s = part->times.to_s;

		if (fmax(from_s, to_s) >= least_s)
			page_line(&page, STYLE_PLAIN, "  %-15s %12s -> %12s%s", part->name,
				  SECONDS_TEXT(from_s), SECONDS_TEXT(to_s),
				  !strcmp(part->name, changed) ? "   changes most" : "");
	}
	add_caveats(&page, row);
	page_print(&page, stream);
}

void report_scaling(const struct scaling_prediction *row, FILE *stream)
{
	CLEANUP(page_free) struct page page = {0};

	tell(&page, STYLE_STRONG, "About %s on %.0f rank%s, likely between %s and %s.",
	     SECONDS_TEXT(row->wall_s), row->ranks, PLURAL(row->ranks), SECONDS_TEXT(row->low_s),
	     SECONDS_TEXT(row->high_s));
	if (row->efficiency >= 0) {
		tell(&page, STYLE_PLAIN, "That is an efficiency of %s against %.0f rank%s.",
		     SHARE_TEXT(row->efficiency), row->least_ranks_seen,
		     PLURAL(row->least_ranks_seen));
		if (row->most_ranks <= row->most_ranks_seen)
			tell(&page, STYLE_PLAIN, "For %s or more, use at most %.0f.",
			     SHARE_TEXT(row->wanted_efficiency), row->most_ranks);
		else if (row->most_ranks > 0)
			tell(&page, STYLE_PLAIN,
			     "It should stay at %s or more up to %.0f, which is beyond these runs.",
			     SHARE_TEXT(row->wanted_efficiency), row->most_ranks);
		else
			tell(&page, STYLE_PLAIN,
			     "These runs show no limit to its scaling. Try more ranks.");
		tell(&page, STYLE_FAINT,
		     "From %.0f runs: %s is serial, %s is divided among the ranks, and each "
		     "doubling of them adds %s.",
		     row->runs, SECONDS_TEXT(row->model.serial_s),
		     SECONDS_TEXT(row->model.parallel_s), SECONDS_TEXT(row->model.communication_s));
	}
	if (row->is_poor_fit.is_true)
		tell(&page, STYLE_WARNING,
		     "The model fits these runs badly. Check that they are of one job, and that "
		     "sizes are in their order.");
	if (row->model.size_exponent > 0)
		tell(&page, STYLE_FAINT, "The work grows as the input size to the power %.2f.",
		     row->model.size_exponent);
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

void report_ranking(const struct target_ranking *placement, FILE *stream)
{
	CLEANUP(page_free) struct page page = {0};
	const struct prediction *best = placement->ranking.count ? placement->ranking.items : NULL;

	if (best) {
		tell(&page, STYLE_STRONG, "Run it on %s. It took %s on %s.", best->target,
		     SECONDS_TEXT(best->source_wall_s), best->source);
		page_line(&page, STYLE_FAINT, "%-*s %12s %26s %8s %8s", NAME_COLUMNS, "", "time",
			  "likely", "cost", "kWh");
	} else {
		tell(&page, STYLE_WARNING, "No target will do.");
	}
	array_each (row, &placement->ranking) {
		AUTO_FREE char *name = padded(row->target, NAME_COLUMNS);
		AUTO_FREE char *interval = alloc_printf("%s to %s", SECONDS_TEXT(row->low_s),
							SECONDS_TEXT(row->high_s));

		page_line(&page, STYLE_PLAIN, "%s %12s %26s %8s %8s", name,
			  SECONDS_TEXT(row->wall_s), interval, FIGURE_TEXT(row->cost),
			  FIGURE_TEXT(row->energy_j / KILOWATT_HOUR_J));
	}
	array_each (row, &placement->ruled_out)
		tell(&page, STYLE_PLAIN, "Not %s: %s.", row->target, row->ruled_out);
	if (best)
		add_caveats(&page, best);
	page_print(&page, stream);
}

static void add_totals(struct page *page, const char *label, const struct batch_totals *row)
{
	page_line(page, STYLE_PLAIN, "%-24s %12s %12s %10s %10s", label,
		  SECONDS_TEXT(row->makespan_s), SECONDS_TEXT(row->mean_end_s),
		  FIGURE_TEXT(row->cost), FIGURE_TEXT(row->energy_j / KILOWATT_HOUR_J));
}

void report_batch(const struct batch_schedule *schedule, FILE *stream)
{
	CLEANUP(page_free) struct page page = {0};
	size_t unplaced = 0;

	page_line(&page, STYLE_FAINT, "%-24s %12s %12s %10s %10s", "", "last end", "mean end",
		  "cost", "kWh");
	add_totals(&page, "This plan", &schedule->planned);
	if (!isnan(schedule->planned_high.makespan_s))
		add_totals(&page, "  at the most", &schedule->planned_high);
	add_totals(&page, "First come, first served", &schedule->first_come);
	page_line(&page, STYLE_PLAIN, "%s", "");
	page_line(&page, STYLE_FAINT, "%-*s %-*s %12s %12s", JOB_COLUMNS, "job", NAME_COLUMNS,
		  "target", "start", "time");
	array_each (row, &schedule->jobs) {
		const char *job = row->name ?: row->id;
		AUTO_FREE char *name = padded(job, JOB_COLUMNS);
		AUTO_FREE char *target = padded(row->target, NAME_COLUMNS);

		if (!row->target && unplaced++ < MOST_JOBS)
			tell(&page, STYLE_WARNING, "%s: %s.", job ?: "A job", row->ruled_out);
		else if (row - schedule->jobs.items < MOST_JOBS)
			page_line(&page, STYLE_PLAIN, "%s %s %12s %12s", name, target,
				  SECONDS_TEXT(row->start_s), SECONDS_TEXT(row->wall_s));
	}
	if (schedule->jobs.count > MOST_JOBS)
		tell(&page, STYLE_FAINT, "--format json lists all %zu jobs.", schedule->jobs.count);
	if (unplaced)
		tell(&page, STYLE_WARNING, "The figures leave out %zu job%s with no place.",
		     unplaced, PLURAL(unplaced));
	add_notes(&page, &schedule->notes);
	if (!schedule->within_limits.is_true)
		tell(&page, STYLE_WARNING,
		     "No plan was found that keeps the deadline and the budget.");
	page_print(&page, stream);
}

json_t *prediction_to_json(const struct prediction *prediction)
{
	/* For a target that allows no prediction, there is only the reason. */
	if (!prediction->source)
		return schema_to_sparse_json(prediction_schema(), prediction);

	json_t *json = schema_to_json(prediction_schema(), prediction);

	if (isnan(prediction->score))
		json_object_del(json, "score");
	return json;
}

json_t *scaling_prediction_to_json(const struct scaling_prediction *scaling)
{
	return schema_to_json(scaling_prediction_schema(), scaling);
}

static json_t *predictions_to_json(const struct prediction_list *predictions)
{
	json_t *list = json_array();

	array_each (prediction, predictions)
		json_array_append_new(list, prediction_to_json(prediction));
	return list;
}

json_t *target_ranking_to_json(const struct target_ranking *placement)
{
	return json_pack("{s:o, s:o}", "ranking", predictions_to_json(&placement->ranking),
			 "ruled_out", predictions_to_json(&placement->ruled_out));
}

json_t *batch_schedule_to_json(const struct batch_schedule *schedule)
{
	json_t *json = schema_to_json(batch_schedule_schema(), schedule);

	if (isnan(schedule->planned_high.makespan_s))
		json_object_set_new(json, "planned_high", json_null());
	return json;
}
