#include "deploy/script/inputs.h"

#include <ctype.h>
#include <string.h>

#include "base/hash.h"
#include "deploy/config/location.h"
#include "deploy/script/bash.h"
#include "deploy/script/queue_watch.h"
#include "deploy/script/shell.h"

struct job_input_list inputs_of(const struct plan *plan)
{
	return plan->request.stage.role == STAGE_RESTORED ? (struct job_input_list){0}
							  : plan->request.job->inputs;
}

bool inputs_has_downloads(const struct plan *plan)
{
	struct job_input_list inputs = inputs_of(plan);

	array_each (input, &inputs)
		if (location_kind(input->from) != LOCATION_LOCAL)
			return true;
	return false;
}

void inputs_write_functions(const struct plan *plan, FILE *script)
{
	if (inputs_of(plan).count)
		fprintf(script, "\n%s", bash_inputs);
	if (inputs_has_downloads(plan))
		fprintf(script, "\n%s", bash_downloads);
}

static char *lowercase_sha256(const struct job_input *input)
{
	char *sum = alloc_string(input->sha256);

	for (char *digit = sum; digit && *digit; digit++)
		*digit = tolower(*digit);
	return sum;
}

/* A shell word for where the input lies once it is prepared. A checksum allows caching. */
static char *source_of(const struct job_input *input, size_t index)
{
	const char *from = input->from;
	AUTO_FREE char *sum = lowercase_sha256(input);

	if (location_kind(input->from) == LOCATION_LOCAL)
		return alloc_printf("\"$snapshots/%zu\"", index + 1);
	return sum ? alloc_printf("\"$cache/%s\"", sum)
		   : alloc_printf("\"$fetched/%016llx\"",
				  (unsigned long long)hash_name(0, from, strlen(from)));
}

static char *destination_of(const struct job_input *input)
{
	const char *from = input->from, *to = input->to;
	AUTO_FREE char *name = location_name(from);
	/* `to` defaults to `from`, and the slash of "data/" must not then give data/data. */
	bool copies_into_folder =
		!input->unpack.is_true && to[strlen(to) - 1] == '/' && strcmp(from, to) != 0;

	return alloc_printf("%s%s", to, copies_into_folder ? name : "");
}

/*
 * Writes `snapshot_input SOURCE SNAPSHOT DESTINATION`. The destination only tells whether the input
 * already lies there and needs no copy. $work has not yet moved to node-local storage.
 */
static void write_snapshot(const struct plan *plan, const struct job_input *input,
			   const char *source, FILE *script)
{
	AUTO_FREE char *path = job_resolve(plan->request.job, input->from),
		       *destination = destination_of(input), *sum = lowercase_sha256(input);

	fprintf(script, "    snapshot_input %s %s \"$work\"/%s\n", shell_word(path), source,
		shell_word(destination));
	if (sum)
		fprintf(script, "    check_sum %s %s %s\n", source, sum, shell_word(path));
}

static void write_download(const struct job_input *input, const char *source, FILE *script)
{
	AUTO_FREE char *from = alloc_string(input->from), *sum = lowercase_sha256(input);
	enum location_kind kind = location_kind(input->from);

	/* Drop trailing slashes, or rsync would copy the folder's content instead of the folder. */
	for (size_t length = strlen(from); kind == LOCATION_RSYNC && from[length - 1] == '/';)
		from[--length] = '\0';
	fprintf(script, "    download %s %s %s%s%s\n", location_tool(kind), shell_word(from),
		source, sum ? " " : "", sum ?: "");
}

void inputs_write_fetch_at_submit(const struct plan *plan, FILE *script)
{
	struct job_input_list inputs = inputs_of(plan);

	array_each (input, &inputs) {
		AUTO_FREE char *source = source_of(input, input - inputs.items);

		if (location_kind(input->from) == LOCATION_LOCAL)
			write_snapshot(plan, input, source, script);
		else
			write_download(input, source, script);
	}
}

void inputs_write_work_variable(const struct plan *plan, FILE *script)
{
	AUTO_FREE char *folder = job_working_folder(plan->request.job);

	shell_put_comment(script, "The working folder");
	fprintf(script, "work=%s\n",
		folder					     ? shell_word(folder)
		: plan->request.stage.role == STAGE_RESTORED ? "$first/work"
							     : "$run/work");
}

void inputs_write_stage_in(const struct plan *plan, FILE *script)
{
	struct job_input_list inputs = inputs_of(plan);

	shell_put_heading(script, "Stage in");
	if (plan->storage)
		fprintf(script,
			"scratch=%s\nmkdir -p \"$scratch\"\n"
			"work=$(mktemp -d \"$scratch/whorl.XXXXXX\")\n",
			shell_path(plan->storage->path));
	else
		fputs("mkdir -p \"$work\"\n", script);
	fputs("cd \"$work\"\n", script);
	queue_watch_write(plan, script);
	array_each (input, &inputs) {
		AUTO_FREE char *source = source_of(input, input - inputs.items),
			       *name = destination_of(input),
			       *destination = alloc_printf("./%s", name);

		fprintf(script, "%s %s %s\n",
			input->unpack.is_true ? "unpack_input" : "stage_input", source,
			shell_word(destination));
	}
	if (plan->storage)
		fputs("# Files newer than this mark were written by the steps. Timestamps advance "
		      "only once per kernel tick.\ntouch \"$work.mark\"\nsleep 0.02\n",
		      script);
}
