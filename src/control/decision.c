#include "control/decision.h"

#include <poll.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"

#define LONGEST_REASON 2048

static char *json_line(const struct control_context *context, const char *subject,
		       const char *action, json_t *figures, const char *reason)
{
	AUTO_JSON json_t *line =
		json_pack("{s:f, s:o, s:s, s:o, s:b}", "time_s", control_unix_s(context), "subject",
			  json_text(subject), "action", action, "reason", json_text(reason),
			  "dry_run", context->is_dry_run);

	json_object_update(line, figures);

	AUTO_FREE char *text = alloc_checked(json_dumps(line, JSON_REAL_PRECISION(13)));

	return alloc_printf("%s\n", text);
}

static char *text_line(const struct control_context *context, const char *subject,
		       const char *action, const char *reason)
{
	AUTO_FREE char *words = alloc_printf("%s: %s%s: %s", subject, action,
					     context->is_dry_run ? " (dry run)" : "", reason),
		       *printable = text_printable(words, 0);
	char stamp[32];

	strftime(stamp, sizeof(stamp), "%F %T",
		 localtime_r(&(time_t){control_unix_s(context)}, &(struct tm){0}));
	return alloc_printf("%s %s\n", stamp, printable);
}

void decision_log(struct control_context *context, const char *subject, const char *action,
		  json_t *figures, const char *reason_format, ...)
{
	char reason[LONGEST_REASON];
	va_list arguments;

	va_start(arguments, reason_format);
	vsnprintf(reason, sizeof(reason), reason_format, arguments);
	va_end(arguments);

	AUTO_FREE char *line = context->logs_json
				       ? json_line(context, subject, action, figures, reason)
				       : text_line(context, subject, action, reason);

	/* Never wait for the reader: the controller could change no limit meanwhile. */
	if (poll(&(struct pollfd){context->log, POLLOUT, 0}, 1, 0) != 1 ||
	    write(context->log, line, strlen(line)) < 0)
		context->dropped_log_lines++;
	json_decref(figures);
}
