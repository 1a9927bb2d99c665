#include "formats/import/reading.h"

#include "base/log.h"
#include "base/units.h"

#define MOST_NAMED_ROWS 10

void reading_skip(struct reading *reading, size_t line, struct error *why)
{
	if (reading->skipped_count++ >= MOST_NAMED_ROWS)
		return;
	error_wrap(why, "%s, line %zu", reading->path, line);
	array_push(&reading->skipped, *why);
}

bool reading_report(struct reading *reading, bool has_runs, struct error *error)
{
	size_t unnamed = reading->skipped_count - reading->skipped.count;

	if (reading->skipped.count && !has_runs && !reading->options.has_other_files) {
		*error = *reading->skipped.items;
		return false;
	}
	array_each (why, &reading->skipped)
		log_warning("%s; the row is skipped. %s", why->cause, why->remedy);
	if (unnamed)
		log_warning("%s: skipped %zu more row%s", reading->path, unnamed, PLURAL(unnamed));
	return true;
}

void reading_free(struct reading *reading)
{
	array_free(&reading->skipped);
}
