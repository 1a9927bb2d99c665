#include "report/commands.h"

#include <math.h>

#include "base/text.h"
#include "report/table.h"

static const struct table_column columns[] = {
	{.heading = "start", .unit = UNIT_OF_SECONDS},
	{.heading = "wall", .unit = UNIT_OF_SECONDS},
	{.heading = "CPU", .unit = UNIT_OF_SECONDS},
	{.heading = "memory", .unit = UNIT_OF_BYTES},
	{.heading = "command"},
};

static char *note_on(const struct fingerprint_step *step)
{
	if (step->runs > 1 && step->failures > 0)
		return alloc_printf("[%.0f runs, %.0f failed] ", step->runs, step->failures);
	if (step->runs > 1)
		return alloc_printf("[%.0f runs] ", step->runs);
	if (step->signal)
		return alloc_printf("[%s] ", step->signal);
	if (step->exit_code > 0)
		return alloc_printf("[exit %.0f] ", step->exit_code);
	return alloc_string(step->is_driver.is_true ? "[without its steps] " : "");
}

static void fill(struct table_row *row, size_t index, const void *context)
{
	const struct fingerprint *fingerprint = context;
	const struct fingerprint_step *step = &fingerprint->commands.items[index];
	AUTO_FREE char *note = note_on(step);
	AUTO_FREE char *line = fingerprint_command_line(&step->command);
	AUTO_FREE char *text = alloc_printf("%s%s", note, line);

	table_number(row, step->start_s);
	table_number(row, step->wall_s);
	table_number(row, step->cpu_s);
	table_number(row, step->peak_bytes);
	table_text(row, text);
}

void report_commands(const struct fingerprint *fingerprint, FILE *stream)
{
	const struct fingerprint_unlisted_steps *unlisted = &fingerprint->unlisted_commands;
	const char *reason = fingerprint_reason(fingerprint, commands);

	if (!fingerprint->commands.count) {
		text_print_line(stream, "No steps are known: %s.", reason ?: "none was recorded");
		return;
	}
	table_print(&(struct table_spec){columns, COUNT_OF(columns), fingerprint->commands.count,
					 fill, .context = fingerprint},
		    FORMAT_TEXT, stream);
	if (unlisted->runs > 0)
		text_print_line(stream, "%.0f smaller step%s took %s, and %s of CPU time.",
				unlisted->runs, PLURAL(unlisted->runs),
				SECONDS_TEXT(unlisted->wall_s), SECONDS_TEXT(unlisted->cpu_s));
	array_each (step, &fingerprint->commands) {
		if (isnan(step->peak_bytes) && reason) {
			text_print_line(stream, "Memory: %s.", reason);
			break;
		}
	}
}
