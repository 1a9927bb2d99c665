#include "base/log.h"

#include <stdarg.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"

static void print_line(const char *prefix, const char *line)
{
	AUTO_FREE char *safe = text_printable(line, 0);

	fprintf(stderr, "%s%s\n", prefix, safe);
}

void log_error(const struct error *error)
{
	print_line("whorl: ", error->cause);
	if (*error->remedy)
		print_line("", error->remedy);
}

static void print_formatted(const char *prefix, const char *format, va_list arguments)
{
	char line[2048];

	vsnprintf(line, sizeof(line), format, arguments);
	print_line(prefix, line);
}

void log_warning(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	print_formatted("whorl: warning: ", format, arguments);
	va_end(arguments);
}

void log_note(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	print_formatted("", format, arguments);
	va_end(arguments);
}

void log_progress(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	if (isatty(STDERR_FILENO))
		print_formatted("", format, arguments);
	va_end(arguments);
}
