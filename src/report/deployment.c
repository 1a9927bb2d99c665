#include "report/deployment.h"

#include <stdarg.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"

__attribute__((format(printf, 2, 3))) static void put_line(FILE *stream, const char *format, ...)
{
	char line[8192];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);

	AUTO_FREE char *safe = text_printable(line, 0);

	fprintf(stream, "%s\n", safe);
}

void report_choices(const json_t *status, FILE *stream)
{
	const char *topic;
	json_t *reason;

	json_object_foreach (json_at(status, "reasons"), topic, reason)
		put_line(stream, "%-11s %s", topic, json_string_value(reason) ?: "");
}

static char *tell_failure(const json_t *status)
{
	double step = json_number_at(status, "failed_step"),
	       code = json_number_at(status, "exit_code");
	const char *name =
		step > 0 ? json_string_value(json_array_get(json_at(status, "steps"), step - 1))
			 : NULL;

	if (!(step > 0))
		return alloc_printf(
			"failed outside its steps, with exit code %.0f; its log tells why", code);
	return alloc_printf("failed in step %.0f%s%s%s, with exit code %.0f", step,
			    name ? " (" : "", name ?: "", name ? ")" : "", code);
}

static char *tell_state(const json_t *status)
{
	static const char *const phrases[][2] = {
		{"cancelled", "was cancelled"},
		{"moved", "was moved, and the next run has the job"},
		{"timed-out", "ran out of time"},
		{"unsubmitted", "was not submitted"},
		{"lost", "is gone, and left no status: it was killed, or its node failed"},
		{"queued", "waits in the queue"},
		{"running", "is running"},
		{"unknown", "has not ended, and its scheduler does not answer here"},
	};
	const char *state = json_text_at(status, "state");

	for (size_t i = 0; i < COUNT_OF(phrases); i++)
		if (!strcmp(state, phrases[i][0]))
			return alloc_string(phrases[i][1]);
	if (!strcmp(state, "failed"))
		return tell_failure(status);
	return alloc_printf("completed in %s",
			    SECONDS_TEXT(either(json_number_at(status, "wall_s"),
						json_number_at(status, "elapsed_s"))));
}

void report_run_status(const json_t *status, FILE *stream)
{
	const char *folder = json_text_at(status, "folder"),
		   *scheduler = json_text_at(status, "scheduler") ?: "local";
	double miss = json_number_at(status, "prediction_error"),
	       wall_s = json_number_at(status, "wall_s");
	AUTO_FREE char *state = tell_state(status),
		       *profile = text_shell_word(json_text_at(status, "profile") ?: "");

	put_line(stream, "%s %s.", basename(folder), state);
	if (!isnan(miss))
		put_line(stream, "%-11s %s, which is %s too %s and %s its interval", "Predicted",
			 SECONDS_TEXT(json_number_at(status, "prediction.wall_s")),
			 SHARE_TEXT(fabs(miss)), miss > 0 ? "long" : "short",
			 wall_s >= json_number_at(status, "prediction.low_s") &&
					 wall_s <= json_number_at(status, "prediction.high_s")
				 ? "within"
				 : "outside");
	if (json_at(status, "id") && strcmp(scheduler, "local") != 0)
		put_line(stream, "%-11s %s of %s", "Job", json_text_at(status, "id") ?: "",
			 scheduler);
	if (strcmp(json_text_at(status, "bound") ?: "unknown", "unknown") != 0)
		put_line(stream, "%-11s %s", "Bound by", json_text_at(status, "bound"));
	put_line(stream, "%-11s %s", "Folder", folder);
	if (json_at(status, "profile"))
		put_line(stream, "%-11s whorl report %s", "Profile", profile);
}

char *report_settings(const json_t *settings)
{
	const char *key, *separator = "";
	char *text;
	size_t size;
	json_t *value;
	FILE *stream = alloc_checked(open_memstream(&text, &size));

	json_object_foreach ((json_t *)settings, key, value) {
		fprintf(stream, "%s%s ", separator,
			strrchr(key, '.') ? strrchr(key, '.') + 1 : key);
		if (json_is_string(value))
			fputs(json_string_value(value), stream);
		else
			fprintf(stream, "%g", json_number_value(value));
		separator = ", ";
	}
	fputs(*separator ? "" : "the job as it is", stream);
	fclose(stream);
	return text;
}

static char *tell_figures(const json_t *result, const json_t *option)
{
	const char *unit = json_text_at(result, "unit");
	double runs = json_number_at(option, "runs");
	AUTO_FREE char *value =
		strcmp(unit, "s")
			? alloc_printf(" and %.3g %s", json_number_at(option, "value"), unit)
			: NULL;

	if (!json_at(option, "wall_s"))
		return alloc_string("no run that succeeded");
	return alloc_printf("%s%s, over %.0f run%s", SECONDS_TEXT(json_number_at(option, "wall_s")),
			    value ?: "", runs, PLURAL(runs));
}

static void report_loads(const json_t *result, FILE *stream)
{
	json_t *range;
	size_t index;

	put_line(stream, "The cheapest way to answer within %s:",
		 SECONDS_TEXT(json_number_at(result, "response_time_s")));
	json_array_foreach (json_at(result, "ranges"), index, range) {
		const json_t *best = json_at(range, "best");
		AUTO_FREE char *settings = report_settings(json_at(best, "settings")),
			       *figures = tell_figures(result, best);

		put_line(stream, "  up to %s: %s", json_text_at(range, "up_to"),
			 best ? settings : "none was found");
		if (best)
			put_line(stream, "    %s; written to %s", figures,
				 json_text_at(range, "job_file"));
	}
}

void report_tuning(const json_t *result, FILE *stream)
{
	const json_t *best = json_at(result, "best");
	AUTO_FREE char *settings = report_settings(json_at(best, "settings"));
	AUTO_FREE char *usual = tell_figures(result, json_at(result, "default")),
		       *figures = tell_figures(result, best);

	if (json_at(result, "ranges")) {
		report_loads(result, stream);
	} else if (json_at(result, "job_file")) {
		put_line(stream, "Best: %s", settings);
		put_line(stream, "  %s", figures);
		put_line(stream, "  The default had %s.", usual);
		put_line(stream, "Written to %s.", json_text_at(result, "job_file"));
	} else if (best) {
		put_line(stream, "Nothing beat the default by more than the noise. It had %s.",
			 usual);
	} else {
		put_line(stream, "No trial succeeded. Their logs are in %s.",
			 json_text_at(result, "folder"));
	}
	put_line(stream, "%.0f trials, among %.0f options.", json_number_at(result, "runs"),
		 json_number_at(result, "options"));
}
