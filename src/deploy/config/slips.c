#include "deploy/config/slips.h"

#include <stdarg.h>
#include <string.h>

#include "base/log.h"
#include "base/quantity.h"

void slips_warn(const struct document *document, int line, const char *format, ...)
{
	struct error located;
	char text[sizeof(located.cause)];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	document_fail(document, line, &located, "%s", text);
	log_warning("%s", located.cause);
}

void slips_check_gpu(const struct document *document, char *const *vendor)
{
	if (*vendor && strcasecmp(*vendor, "nvidia") != 0 && strcasecmp(*vendor, "amd") != 0)
		slips_warn(document, document_line(document, vendor),
			   "the GPU vendor '%s' is neither nvidia nor amd, so a container gets the "
			   "options for NVIDIA",
			   *vendor);
}

void slips_check_memory(const struct document *document, const double *bytes, double least_bytes)
{
	struct member_line written = document_find(document, bytes, sizeof(*bytes));

	if (*bytes < least_bytes && written.text && quantity_number(written.text) > 0)
		slips_warn(
			document, written.line,
			"memory has no unit, so it means %s MiB; write %sG for GiB, or %sM if that "
			"is right",
			written.text, written.text, written.text);
}
