#include "formats/import/import_state.h"

#include "base/log.h"
#include "base/units.h"

#define MOST_NAMED_ROWS 10

void import_skip_row(struct import_state *import, size_t line, struct error *why)
{
	if (import->skipped_count++ >= MOST_NAMED_ROWS)
		return;
	error_wrap(why, "%s, line %zu", import->path, line);
	array_push(&import->skipped, *why);
}

bool import_report_skipped(struct import_state *import, bool has_runs, struct error *error)
{
	size_t unnamed = import->skipped_count - import->skipped.count;

	if (import->skipped.count && !has_runs && !import->options.has_other_files) {
		*error = *import->skipped.items;
		return false;
	}
	array_each (why, &import->skipped)
		log_warning("%s; the row is skipped. %s", why->cause, why->remedy);
	if (unnamed)
		log_warning("%s: skipped %zu more row%s", import->path, unnamed, PLURAL(unnamed));
	return true;
}

void import_state_free(struct import_state *import)
{
	array_free(&import->skipped);
}
