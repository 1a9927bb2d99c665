#include "report/plans.h"

#include <stdarg.h>
#include <sys/param.h>

#include "base/text.h"
#include "base/units.h"
#include "model/schema/writer.h"
#include "report/table.h"

#define NAME_COLUMNS 18
#define JOB_COLUMNS 30
#define MOST_JOBS 20
#define SMALLEST_PART 0.01
#define KILOWATT_HOUR_J 3.6e6

__attribute__((format(printf, 3, 4))) static void add_sentence(struct page *page, enum style style,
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
		add_sentence(page, STYLE_WARNING, "%s", note->text);
}

static void add_caveats(struct page *page, const struct prediction *row)
{
	add_notes(page, &row->notes);
	if (row->storage)
		add_sentence(page, STYLE_FAINT, "On %s, the job's files are assumed to be in %s.",
			     row->target, row->storage);
	if (row->observations > 0)
		add_sentence(page, STYLE_FAINT,
			     "Calibrated with %.0f job%s that ran on both machines.",
			     row->observations, PLURAL(row->observations));
}

static void fill_part(struct table_row *row, size_t index, const void *context)
{
	const struct prediction *prediction = context;
	const struct predicted_part *part = &prediction->parts.items[index];

	table_text(row, part->name);
	table_number(row, part->times.from_s);
	table_text(row, "->");
	table_number(row, part->times.to_s);
	table_text(row, part_named(part->name) == prediction->changed_most ? "changes most" : "");
}

static void add_parts(struct page *page, const struct prediction *prediction)
{
	static const struct table_column columns[] = {
		{.heading = "", .min_width = 15},
		{.heading = "", .unit = UNIT_OF_SECONDS, .min_width = 11},
		{.heading = ""},
		{.heading = "", .unit = UNIT_OF_SECONDS, .min_width = 11},
		{.heading = ""},
	};
	const struct table_spec table = {columns,   COUNT_OF(columns),	   prediction->parts.count,
					 fill_part, .context = prediction, .indent = "  "};
	struct table_layout layout = table_measure(&table);
	double least_s = SMALLEST_PART * fmax(prediction->wall_s, prediction->source_wall_s);

	array_each (part, &prediction->parts)
		if (fmax(part->times.from_s, part->times.to_s) >= least_s)
			table_add_row(&layout, part - prediction->parts.items, page);
}

void report_prediction(const struct prediction *prediction, FILE *stream)
{
	CLEANUP(page_free) struct page page = {0};

	if (prediction->ruled_out)
		add_sentence(&page, STYLE_WARNING, "The job cannot run on %s as it is: %s.",
			     prediction->target, prediction->ruled_out);
	add_sentence(&page, STYLE_STRONG, "About %s on %s, likely between %s and %s.",
		     SECONDS_TEXT(prediction->wall_s), prediction->target,
		     SECONDS_TEXT(prediction->low_s), SECONDS_TEXT(prediction->high_s));
	add_sentence(&page, STYLE_PLAIN, "It took %s on %s.",
		     SECONDS_TEXT(prediction->source_wall_s), prediction->source);
	page_line(&page, STYLE_PLAIN, "%s", "");
	add_parts(&page, prediction);
	add_caveats(&page, prediction);
	page_print(&page, stream);
}

void report_scaling(const struct scaling_prediction *row, FILE *stream)
{
	CLEANUP(page_free) struct page page = {0};

	add_sentence(&page, STYLE_STRONG, "About %s on %.0f rank%s, likely between %s and %s.",
		     SECONDS_TEXT(row->wall_s), row->ranks, PLURAL(row->ranks),
		     SECONDS_TEXT(row->low_s), SECONDS_TEXT(row->high_s));
	if (row->efficiency >= 0) {
		add_sentence(&page, STYLE_PLAIN,
			     "That is a parallel efficiency of %s, relative to %.0f rank%s.",
			     SHARE_TEXT(row->efficiency), row->least_ranks_seen,
			     PLURAL(row->least_ranks_seen));
		if (row->most_ranks <= row->most_ranks_seen)
			add_sentence(&page, STYLE_PLAIN,
				     "For an efficiency of %s or more, use at most %.0f ranks.",
				     SHARE_TEXT(row->wanted_efficiency), row->most_ranks);
		else if (row->most_ranks > 0)
			add_sentence(&page, STYLE_PLAIN,
				     "The efficiency should stay at %s or more up to %.0f ranks, "
				     "which is more than any of these runs had.",
				     SHARE_TEXT(row->wanted_efficiency), row->most_ranks);
		else
			add_sentence(
				&page, STYLE_PLAIN,
				"These runs show no limit to the job's scaling. Try more ranks.");
		add_sentence(&page, STYLE_FAINT,
			     "Fitted to %.0f runs: %s is serial, %s is divided among the ranks, "
			     "and each doubling of the ranks adds %s.",
			     row->runs, SECONDS_TEXT(row->model.serial_s),
			     SECONDS_TEXT(row->model.parallel_s),
			     SECONDS_TEXT(row->model.communication_s));
	}
	if (row->is_poor_fit.is_true)
		add_sentence(&page, STYLE_WARNING,
			     "The model fits these runs poorly. Check that they are all of the "
			     "same job, and that any --input-sizes are in the order of the runs.");
	if (row->model.size_exponent > 0)
		add_sentence(&page, STYLE_FAINT,
			     "The work grows with the input size to the power of %.2f.",
			     row->model.size_exponent);
	page_print(&page, stream);
}

static void add_amount(struct table_row *row, double amount)
{
	table_number(row, amount);
	if (!isnan(amount))
		table_show(row, amount >= 100 ? "%.0f" : "%.3g", amount);
}

static void fill_target(struct table_row *row, size_t index, const void *ranking)
{
	const struct prediction *prediction = (const struct prediction *)ranking + index;

	table_text(row, prediction->target);
	table_number(row, prediction->wall_s);
	table_number(row, prediction->low_s);
	table_show(row, "%s to %s", SECONDS_TEXT(prediction->low_s),
		   SECONDS_TEXT(prediction->high_s));
	add_amount(row, prediction->cost);
	add_amount(row, prediction->energy_j / KILOWATT_HOUR_J);
}

void report_ranking(const struct target_ranking *placement, FILE *stream)
{
	static const struct table_column columns[] = {
		{.heading = "target", .max_width = NAME_COLUMNS},
		{.heading = "time", .unit = UNIT_OF_SECONDS},
		{.heading = "90% interval"},
		{.heading = "cost"},
		{.heading = "kWh"},
	};
	CLEANUP(page_free) struct page page = {0};
	const struct prediction *best = placement->ranking.count ? placement->ranking.items : NULL;

	if (best) {
		add_sentence(&page, STYLE_STRONG, "Run it on %s. It took %s on %s.", best->target,
			     SECONDS_TEXT(best->source_wall_s), best->source);
		table_add(&(struct table_spec){columns, COUNT_OF(columns), placement->ranking.count,
					       fill_target, .context = placement->ranking.items},
			  &page);
	} else {
		add_sentence(&page, STYLE_WARNING, "No target is suitable.");
	}
	array_each (row, &placement->ruled_out)
		add_sentence(&page, STYLE_PLAIN, "%s is ruled out: %s.", row->target,
			     row->ruled_out);
	if (best)
		add_caveats(&page, best);
	page_print(&page, stream);
}

struct labelled_totals {
	const char *label;
	struct batch_totals totals;
};

static void fill_totals(struct table_row *row, size_t index, const void *rows)
{
	const struct labelled_totals *line = (const struct labelled_totals *)rows + index;

	table_text(row, line->label);
	table_number(row, line->totals.makespan_s);
	table_number(row, line->totals.mean_end_s);
	add_amount(row, line->totals.cost);
	add_amount(row, line->totals.energy_j / KILOWATT_HOUR_J);
}

static void add_totals(struct page *page, const struct batch_schedule *schedule)
{
	static const struct table_column columns[] = {
		{.heading = ""},
		{.heading = "makespan", .unit = UNIT_OF_SECONDS},
		{.heading = "mean end", .unit = UNIT_OF_SECONDS},
		{.heading = "cost"},
		{.heading = "kWh"},
	};
	struct labelled_totals rows[3] = {{"This schedule", schedule->planned}};
	size_t count = 1;

	if (!isnan(schedule->planned_high.makespan_s))
		rows[count++] =
			(struct labelled_totals){"  upper estimate", schedule->planned_high};
	rows[count++] = (struct labelled_totals){"First come, first served", schedule->first_come};
	table_add(&(struct table_spec){columns, COUNT_OF(columns), count, fill_totals,
				       .context = rows},
		  page);
}

static void fill_job(struct table_row *row, size_t index, const void *jobs)
{
	const struct scheduled_job *job = (const struct scheduled_job *)jobs + index;

	table_text(row, job->name ?: job->id);
	table_text(row, job->target);
	table_number(row, job->start_s);
	table_number(row, job->wall_s);
}

static void add_jobs(struct page *page, const struct scheduled_job_list *jobs)
{
	static const struct table_column columns[] = {
		{.heading = "job", .max_width = JOB_COLUMNS},
		{.heading = "target", .max_width = NAME_COLUMNS},
		{.heading = "start", .unit = UNIT_OF_SECONDS},
		{.heading = "time", .unit = UNIT_OF_SECONDS},
	};
	const struct table_spec table = {columns, COUNT_OF(columns), MIN(jobs->count, MOST_JOBS),
					 fill_job, .context = jobs->items};
	struct table_layout layout = table_measure(&table);
	size_t unplaced = 0;

	table_add_heading(&layout, page);
	for (size_t i = 0; i < jobs->count; i++) {
		const struct scheduled_job *job = &jobs->items[i];
		const char *name = job->name ?: job->id;

		if (!job->target && unplaced++ < MOST_JOBS)
			add_sentence(page, STYLE_WARNING, "%s: %s.", name ?: "A job",
				     job->ruled_out);
		else if (i < MOST_JOBS)
			table_add_row(&layout, i, page);
	}
	if (jobs->count > MOST_JOBS)
		add_sentence(page, STYLE_FAINT, "--format json lists all %zu jobs.", jobs->count);
	if (unplaced)
		add_sentence(page, STYLE_WARNING,
			     "The totals leave out %zu job%s that no target can run.", unplaced,
			     PLURAL(unplaced));
}

void report_batch(const struct batch_schedule *schedule, FILE *stream)
{
	CLEANUP(page_free) struct page page = {0};

	add_totals(&page, schedule);
	page_line(&page, STYLE_PLAIN, "%s", "");
	add_jobs(&page, &schedule->jobs);
	add_notes(&page, &schedule->notes);
	if (!schedule->within_limits.is_true)
		add_sentence(&page, STYLE_WARNING,
			     "No schedule was found that meets the deadline and the budget.");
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
