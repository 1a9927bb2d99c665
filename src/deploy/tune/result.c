#include "deploy/tune/result.h"

#include <string.h>

#include "base/units.h"

bool tune_result_has_best(const struct tune_result *result)
{
	array_each (range, &result->ranges)
		if (range->best.option == NO_OPTION)
			return false;
	return result->ranges.count || result->best.option != NO_OPTION;
}

/* The cost of a short trial is less than the millionths that other figures are rounded to. */
static json_t *value_to_json(double value)
{
	AUTO_FREE char *text = alloc_printf("%.6g", value);

	return isfinite(value) ? json_real(strtod(text, NULL)) : json_null();
}

static json_t *option_to_json(const struct tune_result *result, size_t option)
{
	AUTO_VARIABLES variable_list configuration = space_configuration(&result->space, option);

	return run_configuration_to_json(&configuration);
}

static json_t *summary_to_json(const struct tune_result *result, struct option_summary summary)
{
	if (summary.option == NO_OPTION)
		return json_null();
	return json_pack("{s:o, s:o, s:o, s:i}", "settings", option_to_json(result, summary.option),
			 "value", value_to_json(summary.value), "wall_s",
			 json_figure(summary.wall_s), "runs", summary.runs);
}

static json_t *trial_to_json(const struct tune_result *result, const struct tuned_trial *row)
{
	static const char *const outcomes[] = {"done", "stopped", "failed"};
	const struct search_trial *trial = &row->trial;
	bool is_done = trial->outcome == TRIAL_DONE;

	return json_pack("{s:o, s:s?, s:s, s:o, s:o}", "settings",
			 option_to_json(result, trial->option), "size", row->size, "outcome",
			 outcomes[trial->outcome], "value",
			 value_to_json(is_done ? trial->value : NAN), "wall_s",
			 json_figure(is_done ? trial->wall_s : NAN));
}

json_t *tune_result_to_json(const struct tune_result *result)
{
	json_t *trials = json_array();
	AUTO_JSON json_t *ranges = json_array();
	json_t *json =
		json_pack("{s:s, s:s, s:o, s:o, s:o}", "objective", result->objective, "unit",
			  result->unit, "options", json_count(result->space.grid.count), "folder",
			  json_text(result->folder), "trials", trials);

	array_each (trial, &result->trials)
		json_array_append_new(trials, trial_to_json(result, trial));
	array_each (range, &result->ranges)
		json_array_append_new(ranges,
				      json_pack("{s:s, s:o, s:o}", "up_to", range->up_to, "best",
						summary_to_json(result, range->best), "job_file",
						json_text(range->job_file)));
	if (result->ranges.count) {
		json_object_set_new(json, "response_time_s", json_figure(result->response_time_s));
		json_object_set(json, "ranges", ranges);
	} else {
		json_object_set_new(json, "default", summary_to_json(result, result->baseline));
		json_object_set_new(json, "best", summary_to_json(result, result->best));
		json_object_set_new(json, "job_file", json_text(result->job_file));
	}
	json_object_set_new(json, "runs", json_count(result->trials.count));
	return json;
}

static char *describe_figures(const struct tune_result *result, struct option_summary summary)
{
	if (summary.option == NO_OPTION || isnan(summary.wall_s))
		return alloc_string("no successful run");

	AUTO_FREE char *value = strcmp(result->unit, "s")
					? alloc_printf(" and %.3g %s", summary.value, result->unit)
					: NULL;

	return alloc_printf("%s%s, over %u run%s", SECONDS_TEXT(summary.wall_s), value ?: "",
			    summary.runs, PLURAL(summary.runs));
}

static void print_pinned(const char *indent, const char *pinned, FILE *stream)
{
	if (pinned)
		text_print_line(stream, "%sIt also pins what the trials ran with: %s.", indent,
				pinned);
}

static void print_ranges(const struct tune_result *result, FILE *stream)
{
	text_print_line(stream, "The cheapest configuration that finishes within %s:",
			SECONDS_TEXT(result->response_time_s));
	array_each (range, &result->ranges) {
		AUTO_FREE char *best = space_describe(&result->space, range->best.option),
			       *figures = describe_figures(result, range->best);

		text_print_line(stream, "  up to %s: %s", range->up_to,
				range->job_file ? best : "none was found");
		if (range->job_file)
			text_print_line(stream, "    %s; written to %s", figures, range->job_file);
		print_pinned("    ", range->pinned, stream);
	}
}

static void print_winner(const struct tune_result *result, FILE *stream)
{
	AUTO_FREE char *best = space_describe(&result->space, result->best.option),
		       *figures = describe_figures(result, result->best),
		       *baseline = describe_figures(result, result->baseline);

	if (result->job_file) {
		text_print_line(stream, "Best: %s", best);
		text_print_line(stream, "  %s", figures);
		text_print_line(stream, "  The default: %s.", baseline);
		text_print_line(stream, "Written to %s.", result->job_file);
		print_pinned("  ", result->pinned, stream);
	} else if (result->best.option != NO_OPTION) {
		text_print_line(stream,
				"Nothing beat the default by more than the noise. The default: %s.",
				baseline);
	} else {
		text_print_line(stream, "No trial succeeded. The logs are in %s.", result->folder);
	}
}

void tune_result_print(const struct tune_result *result, FILE *stream)
{
	(result->ranges.count ? print_ranges : print_winner)(result, stream);
	text_print_line(stream, "%zu trial%s, in a space of %zu configuration%s.",
			result->trials.count, PLURAL(result->trials.count),
			result->space.grid.count, PLURAL(result->space.grid.count));
}

void tune_result_free(struct tune_result *result)
{
	space_free(&result->space);
	free(result->folder);
	free(result->job_file);
	free(result->pinned);
	array_free(&result->trials);
	array_each (range, &result->ranges) {
		free(range->job_file);
		free(range->pinned);
	}
	array_free(&result->ranges);
}
