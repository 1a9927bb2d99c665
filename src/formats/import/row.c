#include <string.h>

#include "base/quantity.h"
#include "formats/import/importer.h"

#define UNGROUPED ", with no separator between thousands"

double row_checked(struct row *row, int column, double value, const char *example)
{
	if (!row->cells[column] || !isnan(value) || row->is_invalid)
		return value;
	row->is_invalid = true;
	error_set(row->error, "cannot read '%.60s' as %s", row->cells[column],
		  row->importer->columns[column]);
	error_remedy(row->error, "Write it like %s.", example);
	return NAN;
}

double row_count(struct row *row, int column)
{
	return row_checked(row, column, quantity_count(row->cells[column] ?: ""), "16" UNGROUPED);
}

double row_percent(struct row *row, int column)
{
	return row_checked(row, column, quantity_percent(row->cells[column] ?: ""), "97.5%");
}

double row_bytes(struct row *row, int column)
{
	return row_checked(row, column, quantity_bytes(row->cells[column] ?: "", 1),
			   "1.5 GB or 1610612736" UNGROUPED);
}

double row_seconds(struct row *row, int column, double unit_s)
{
	return row_checked(row, column, quantity_seconds(row->cells[column] ?: "", unit_s),
			   "1h 2m 3s or 01:02:03" UNGROUPED);
}

static enum job_state state_of_truncated(const char *prefix, const struct state_word *words)
{
	size_t length = strcspn(prefix, " +");
	enum job_state state = JOB_STATE_COUNT;

	for (; words->word; words++) {
		if (strncasecmp(prefix, words->word, length) != 0)
			continue;
		if (state != JOB_STATE_COUNT && state != words->state)
			return JOB_STATE_COUNT;
		state = words->state;
	}
	return state;
}

enum job_state row_state(struct row *row, int column)
{
	const struct state_word *words = row->importer->states;
	const char *cell = row->cells[column] ?: "";
	size_t length = strcspn(cell, " +");

	if (row->truncated[column])
		return state_of_truncated(row->truncated[column], words);
	for (const struct state_word *known = words; known->word; known++)
		if (length == strlen(known->word) && !strncasecmp(cell, known->word, length))
			return known->state;
	row_checked(row, column, NAN, words->word);
	return JOB_STATE_COUNT;
}
