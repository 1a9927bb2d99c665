#include "host/schedulers/scheduler.h"

#include <math.h>
#include <string.h>

#include "base/alloc.h"
#include "base/quantity.h"
#include "base/tool.h"
#include "base/units.h"

void scheduler_put(FILE *script, const char *directive, const char *option, const char *value)
{
	if (value)
		fprintf(script, "%s %s%s\n", directive, option, value);
}

void scheduler_put_time(FILE *script, const char *directive, const char *option, double seconds)
{
	long total = seconds > 0 ? ceil(seconds) : 0;

	if (total)
		fprintf(script, "%s %s%ld:%02ld:%02ld\n", directive, option, total / 3600,
			total / 60 % 60, total % 60);
}

double scheduler_mebibytes(double bytes)
{
	return ceil(bytes / MIB);
}

char *scheduler_run(char *const command[], struct error *error)
{
	AUTO_FREE char *output = NULL;

	return tool_run(&(struct tool){command, .answer = &output}, error) ? TAKE(output) : NULL;
}

bool scheduler_call(char *const command[], struct error *error)
{
	AUTO_FREE char *output = scheduler_run(command, error);

	return output;
}

/* A cluster's submit filter may print remarks first, so the last line with an id counts. */
static char *parse_job_id(const char *output, const char *ends, struct error *error)
{
	const char *id = NULL;

	for (const char *line = output; line; line = strchr(line + !!*line, '\n')) {
		const char *start = line + strspn(line, "\n");

		start += strncmp(start, "Job <", strlen("Job <")) ? 0 : strlen("Job <");
		id = *start >= '0' && *start <= '9' ? start : id;
	}
	if (id)
		return alloc_copy(id, strcspn(id, ends));
	error_set(error, "the scheduler printed no job id: %.200s", output);
	error_remedy(error,
		     "The job may have been submitted, so check the queue before you try again.");
	return NULL;
}

char *scheduler_submit(char *const command[], const char *folder, const char *input,
		       const char *ends, struct error *error)
{
	AUTO_FREE char *output = NULL;

	if (!tool_run(&(struct tool){command, folder, input, .answer = &output}, error))
		return NULL;
	return parse_job_id(output, ends, error);
}

double scheduler_number(const struct words *environment, const char *name)
{
	return quantity_number(words_variable(environment, name) ?: "");
}
