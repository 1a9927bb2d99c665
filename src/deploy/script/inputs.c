/* The inputs, which are fixed at submission, and the folder that the steps work in. */
#include <ctype.h>
#include <string.h>

#include "base/hash.h"
#include "deploy/files/job_file.h"
#include "deploy/files/place.h"
#include "deploy/script/bash.h"
#include "deploy/script/parts.h"

static enum place_kind kind_of(const json_t *input)
{
	return place_kind(json_text_at(input, "from"));
}

json_t *inputs_of(const struct plan *plan)
{
	json_t *inputs = json_at(plan->job->root, "inputs");

	return plan->stage.role == STAGE_COPY || !json_array_size(inputs) ? NULL : inputs;
}

void inputs_write_functions(const struct plan *plan, FILE *script)
{
	bool is_any_remote = false;

	each_item (input, inputs_of(plan))
		is_any_remote |= kind_of(input) != PLACE_LOCAL;
	if (inputs_of(plan))
		fprintf(script, "\n%s", bash_inputs);
	if (is_any_remote)
		fprintf(script, "\n%s", bash_downloads);
}

static char *lower_sum(const json_t *input)
{
	char *sum = alloc_string(json_text_at(input, "sha256"));

	for (char *digit = sum; digit && *digit; digit++)
		*digit = tolower(*digit);
	return sum;
}

/* A word of the script for where the input lies once it is prepared. A checksum allows caching. */
static char *source_of(const json_t *input, size_t index)
{
	const char *from = json_text_at(input, "from");
	AUTO_FREE char *sum = lower_sum(input);

	if (kind_of(input) == PLACE_LOCAL)
		return alloc_printf("\"$snapshots/%zu\"", index + 1);
	return sum ? alloc_printf("\"$cache/%s\"", sum)
		   : alloc_printf("\"$fetched/%016llx\"",
				  (unsigned long long)hash_name(0, from, strlen(from)));
}

static char *place_in_folder(const json_t *input)
{
	const char *from = json_text_at(input, "from"), *to = json_text_at(input, "to");
	AUTO_FREE char *name = place_name(from);
	bool names_folder = !document_flag(input, "unpack") && to[strlen(to) - 1] == '/' &&
			    strcmp(from, to) != 0;

	return alloc_printf("%s%s", to, names_folder ? name : "");
}

static void write_snapshot(const struct plan *plan, const json_t *input, const char *source,
			   FILE *script)
{
	AUTO_FREE char *path = document_path(plan->job, json_text_at(input, "from")),
		       *place = place_in_folder(input), *sum = lower_sum(input);

	fprintf(script, "    snapshot_input %s %s \"$work\"/%s\n", shell_word(path), source,
		shell_word(place));
	if (sum)
		fprintf(script, "    check_sum %s %s %s\n", source, sum, shell_word(path));
}

static void write_download(const json_t *input, const char *source, FILE *script)
{
	AUTO_FREE char *from = alloc_string(json_text_at(input, "from")), *sum = lower_sum(input);
	enum place_kind kind = kind_of(input);

	/* A slash at the end would ask rsync for the folder's content. */
	for (size_t length = strlen(from); kind == PLACE_RSYNC && from[length - 1] == '/';)
		from[--length] = '\0';
	fprintf(script, "    download %s %s %s%s%s\n", place_tool(kind), shell_word(from), source,
		sum ? " " : "", sum ?: "");
}

void inputs_write_preparing(const struct plan *plan, FILE *script)
{
	each_item (input, inputs_of(plan)) {
		AUTO_FREE char *source = source_of(input, input_index);

		if (kind_of(input) == PLACE_LOCAL)
			write_snapshot(plan, input, source, script);
		else
			write_download(input, source, script);
	}
}

void inputs_write_folder_name(const struct plan *plan, FILE *script)
{
	AUTO_FREE char *folder = job_file_folder(plan->job);

	shell_put_comment(script, "Where the steps work");
	fprintf(script, "work=%s\n",
		folder				 ? shell_word(folder)
		: plan->stage.role == STAGE_COPY ? "$first/work"
						 : "$run/work");
}

void inputs_write_working_folder(const struct plan *plan, FILE *script)
{
	shell_put_heading(script, "The working folder");
	if (plan->storage)
		fprintf(script,
			"scratch=%s\nmkdir -p \"$scratch\"\n"
			"work=$(mktemp -d \"$scratch/whorl.XXXXXX\")\n",
			shell_path(json_text_at(plan->storage, "path")));
	else
		fputs("mkdir -p \"$work\"\n", script);
	fputs("cd \"$work\"\n", script);
	queued_write_check(plan, script);
	each_item (input, inputs_of(plan)) {
		AUTO_FREE char *source = source_of(input, input_index),
			       *name = place_in_folder(input), *place = alloc_printf("./%s", name);

		fprintf(script, "%s_input %s %s\n",
			document_flag(input, "unpack") ? "unpack" : "bring", source,
			shell_word(place));
	}
	if (plan->storage)
		fputs("# What is newer than this mark is the steps' work. Times of files go by the "
		      "kernel's tick.\ntouch \"$work.mark\"\nsleep 0.02\n",
		      script);
}
