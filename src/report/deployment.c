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

	json_object_foreach (fingerprint_get(status, "reasons"), topic, reason)
		put_line(stream, "%-11s %s", topic, json_string_value(reason) ?: "");
}

static char *tell_failure(const json_t *status)
{
	double step = fingerprint_number(status, "failed_step"),
	       code = fingerprint_number(status, "exit_code");
	const char *name = step > 0 ? json_string_value(json_array_get(
					      fingerprint_get(status, "steps"), step - 1))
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
	const char *state = fingerprint_text(status, "state");

	for (size_t i = 0; i < COUNT_OF(phrases); i++)
		if (!strcmp(state, phrases[i][0]))
			return alloc_string(phrases[i][1]);
	if (!strcmp(state, "failed"))
		return tell_failure(status);
	return alloc_printf("completed in %s",
			    SECONDS_TEXT(either(fingerprint_number(status, "wall_s"),
						fingerprint_number(status, "elapsed_s"))));
}

void report_run_status(const json_t *status, FILE *stream)
{
	const char *folder = fingerprint_text(status, "folder"),
		   *scheduler = fingerprint_text(status, "scheduler") ?: "local";
	double miss = fingerprint_number(status, "prediction_error"),
	       wall_s = fingerprint_number(status, "wall_s");
	AUTO_FREE char *state = tell_state(status),
		       *profile = text_shell_word(fingerprint_text(status, "profile") ?: "");

	put_line(stream, "%s %s.", basename(folder), state);
	if (!isnan(miss))
		put_line(stream, "%-11s %s, which is %s too %s and %s its interval", "Predicted",
			 SECONDS_TEXT(fingerprint_number(status, "prediction.wall_s")),
			 SHARE_TEXT(fabs(miss)), miss > 0 ? "long" : "short",
			 wall_s >= fingerprint_number(status, "prediction.low_s") &&
					 wall_s <= fingerprint_number(status, "prediction.high_s")
				 ? "within"
				 : "outside");
	if (fingerprint_get(status, "id") && strcmp(scheduler, "local") != 0)
		put_line(stream, "%-11s %s of %s", "Job", fingerprint_text(status, "id") ?: "",
			 scheduler);
	if (strcmp(fingerprint_text(status, "bound") ?: "unknown", "unknown") != 0)
		put_line(stream, "%-11s %s", "Bound by", fingerprint_text(status, "bound"));
	put_line(stream, "%-11s %s", "Folder", folder);
	if (fingerprint_get(status, "profile"))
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
	const char *unit = fingerprint_text(result, "unit");
	double runs = fingerprint_number(option, "runs");
	AUTO_FREE char *value =
		strcmp(unit, "s")
			? alloc_printf(" and %.3g %s", fingerprint_number(option, "value"), unit)
			: NULL;

	if (!fingerprint_get(option, "wall_s"))
		return alloc_string("no run that succeeded");
	return alloc_printf("%s%s, over %.0f run%s",
			    SECONDS_TEXT(fingerprint_number(option, "wall_s")), value ?: "", runs,
			    PLURAL(runs));
}

static void report_loads(const json_t *result, FILE *stream)
{
	json_t *range;
	size_t index;

	put_line(stream, "The cheapest way to answer within %s:",
		 SECONDS_TEXT(fingerprint_number(result, "response_time_s")));
	json_array_foreach (fingerprint_get(result, "ranges"), index, range) {
		const json_t *best = fingerprint_get(range, "best");
		AUTO_FREE char *settings = report_settings(fingerprint_get(best, "settings")),
			       *figures = tell_figures(result, best);

		put_line(stream, "  up to %s: %s", fingerprint_text(range, "up_to"),
			 best ? settings : "none was found");
		if (best)
			put_line(stream, "    %s; written to %s", figures,
				 fingerprint_text(range, "job_file"));
	}
}

void report_tuning(const json_t *result, FILE *stream)
{
	const json_t *best = fingerprint_get(result, "best");
	AUTO_FREE char *settings = report_settings(fingerprint_get(best, "settings"));
	AUTO_FREE char *usual = tell_figures(result, fingerprint_get(result, "default")),
		       *figures = tell_figures(result, best);

	if (fingerprint_get(result, "ranges")) {
		report_loads(result, stream);
	} else if (fingerprint_get(result, "job_file")) {
		put_line(stream, "Best: %s", settings);
		put_line(stream, "  %s", figures);
		put_line(stream, "  The default had %s.", usual);
		put_line(stream, "Written to %s.", fingerprint_text(result, "job_file"));
	} else if (best) {
		put_line(stream, "Nothing beat the default by more than the noise. It had %s.",
			 usual);
	} else {
		put_line(stream, "No trial succeeded. Their logs are in %s.",
			 fingerprint_text(result, "folder"));
	}
	put_line(stream, "%.0f trials, among %.0f options.", fingerprint_number(result, "runs"),
		 fingerprint_number(result, "options"));
}
