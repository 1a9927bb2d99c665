#include "host/schedulers/sacct_values.h"

#include <math.h>
#include <string.h>

#include "base/alloc.h"

char *sacct_resource_text(const char *list, const char *name)
{
	AUTO_FREE char *copy = alloc_string(list);

	for (char *rest = copy, *item; (item = strsep(&rest, ","));) {
		const char *key = strsep(&item, "=");

		if (item && !strcasecmp(key, name))
			return alloc_string(item);
	}
	return NULL;
}

double sacct_parse_exit_code(const char *text, bool *is_valid)
{
	unsigned status = 0, signal = 0;

	*is_valid = text && !strchr(text, '-') && sscanf(text, "%3u:%3u", &status, &signal) >= 1;
	/* Running out of memory is given as signal 125. */
	return !*is_valid || signal > 64 ? NAN : signal ? 128.0 + signal : status;
}
