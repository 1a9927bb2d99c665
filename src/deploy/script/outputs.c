/* The outputs, and what is kept of those that they replace. */
#include <string.h>

#include "deploy/files/job_file.h"
#include "deploy/files/place.h"
#include "deploy/script/bash.h"
#include "deploy/script/parts.h"

json_t *outputs_of(const struct plan *plan)
{
	json_t *outputs = json_at(plan->job->root, "outputs");

	return plan->purpose == PURPOSE_JOB && json_array_size(outputs) ? outputs : NULL;
}

static const char *destination(const json_t *output)
{
	return json_text_at(output, "to") ?: ".";
}

/* Then it is the steps that replace an earlier output, before any delivery. */
static bool works_among_outputs(const struct plan *plan)
{
	return outputs_of(plan) && !job_file_has_own_folder(plan->job->root) &&
	       plan->stage.role != STAGE_COPY;
}

void outputs_write_functions(const struct plan *plan, FILE *script)
{
	bool is_any_remote = false;

	each_item (output, outputs_of(plan))
		is_any_remote |= place_kind(destination(output)) != PLACE_LOCAL;
	if (outputs_of(plan))
		fprintf(script, "\n%s", bash_outputs);
	if (is_any_remote)
		fprintf(script, "\n%s", bash_uploads);
	if (works_among_outputs(plan))
		fprintf(script, "\n%s", bash_outputs_in_place);
}

/* Only * and ? are left to the shell. */
static void write_pattern(const json_t *output, FILE *script)
{
	fputs(" ./", script);
	for (const char *pattern = json_text_at(output, "from"); *pattern;) {
		AUTO_FREE char *plain = alloc_copy(pattern, strcspn(pattern, "*?"));

		if (*plain)
			fputs(shell_word(plain), script);
		else
			fputc(*pattern, script);
		pattern += strlen(plain) ?: 1;
	}
}

void outputs_write_saving(const struct plan *plan, FILE *script)
{
	if (!works_among_outputs(plan))
		return;
	fputs("save_earlier_outputs", script);
	each_item (output, outputs_of(plan))
		write_pattern(output, script);
	fputs("\ntouch \"$run/started\"\nsleep 0.02 # times of files go by the kernel's tick\n",
	      script);
}

static void write_output(const struct plan *plan, const json_t *output, FILE *script)
{
	const char *to = destination(output);
	enum place_kind kind = place_kind(to);
	AUTO_FREE char *place =
		kind == PLACE_LOCAL ? document_path(plan->job, to) : alloc_string(to);
	AUTO_FREE char *folder =
		alloc_printf("%s%s", place, strchr("/:", place[strlen(place) - 1]) ? "" : "/");

	fprintf(script, "        deliver %s %s", place_tool(kind == PLACE_GIT ? PLACE_HTTPS : kind),
		shell_word(folder));
	write_pattern(output, script);
	fputc('\n', script);
}

void outputs_write_delivery(const struct plan *plan, FILE *script)
{
	if (outputs_of(plan)) {
		fprintf(script, "    if ((step))%s && cd \"$work\"; then\n",
			stage_delivery_condition(plan));
		if (works_among_outputs(plan))
			fputs("        drop_unchanged_outputs\n", script);
		each_item (output, outputs_of(plan))
			write_output(plan, output, script);
		fputs("        [[ ! -d $run/replaced ]] || find \"$run/replaced\" -type d -empty "
		      "-delete\n"
		      "        [[ ! -d $run/replaced ]] || echo \"whorl: the earlier outputs are "
		      "in "
		      "$run/replaced\" >&2\n"
		      "    fi\n",
		      script);
	}
	if (plan->storage)
		fputs("    # One archive of all that the steps made spares the shared file "
		      "system.\n"
		      "    if [[ $work != \"$run/work\" ]] && cd \"$work\"; then\n"
		      "        ((!step)) || find . ! -type d -cnewer \"$work.mark\" -print0 |\n"
		      "            tar --null -T - -cf - >\"$run/work.tar\" &&\n"
		      "            cd / && rm -rf \"$work\" \"$work.mark\"\n"
		      "    fi\n",
		      script);
}
