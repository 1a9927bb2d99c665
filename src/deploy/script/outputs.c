#include "deploy/script/outputs.h"

#include <string.h>

#include "deploy/config/location.h"
#include "deploy/script/bash.h"
#include "deploy/script/checkpoint.h"
#include "deploy/script/shell.h"

struct job_output_list outputs_of(const struct plan *plan)
{
	return plan->request.purpose == PURPOSE_JOB ? plan->request.job->outputs
						    : (struct job_output_list){0};
}

static const char *destination(const struct job_output *output)
{
	return output->to ?: ".";
}

/* If so, the steps themselves overwrite an earlier output, before anything is staged out. */
static bool writes_outputs_in_place(const struct plan *plan)
{
	return outputs_of(plan).count && !job_has_own_folder(plan->request.job) &&
	       plan->request.stage.role != STAGE_RESTORED;
}

void outputs_write_functions(const struct plan *plan, FILE *script)
{
	struct job_output_list outputs = outputs_of(plan);
	bool is_any_remote = false;

	array_each (output, &outputs)
		is_any_remote |= location_kind(destination(output)) != LOCATION_LOCAL;
	if (outputs.count)
		fprintf(script, "\n%s", bash_outputs);
	if (is_any_remote)
		fprintf(script, "\n%s", bash_uploads);
	if (writes_outputs_in_place(plan))
		fprintf(script, "\n%s", bash_outputs_in_place);
}

/* Only * and ? are left to the shell. */
static void write_pattern(const struct job_output *output, FILE *script)
{
	fputs(" ./", script);
	for (const char *pattern = output->from; *pattern;) {
		AUTO_FREE char *plain = alloc_copy(pattern, strcspn(pattern, "*?"));

		if (*plain)
			fputs(shell_word(plain), script);
		else
			fputc(*pattern, script);
		pattern += strlen(plain) ?: 1;
	}
}

void outputs_write_backup(const struct plan *plan, FILE *script)
{
	struct job_output_list outputs = outputs_of(plan);

	if (!writes_outputs_in_place(plan))
		return;
	fputs("save_earlier_outputs", script);
	array_each (output, &outputs)
		write_pattern(output, script);
	fputs("\ntouch \"$run/started\"\nsleep 0.02 # timestamps advance only once per kernel "
	      "tick\n",
	      script);
}

static void write_output(const struct plan *plan, const struct job_output *output, FILE *script)
{
	const char *to = destination(output);
	enum location_kind kind = location_kind(to);
	AUTO_FREE char *target =
		kind == LOCATION_LOCAL ? job_resolve(plan->request.job, to) : alloc_string(to);
	AUTO_FREE char *folder =
		alloc_printf("%s%s", target, strchr("/:", target[strlen(target) - 1]) ? "" : "/");

	fprintf(script, "        stage_output %s %s",
		location_tool(kind == LOCATION_GIT ? LOCATION_HTTPS : kind), shell_word(folder));
	write_pattern(output, script);
	fputc('\n', script);
}

void outputs_write_staging(const struct plan *plan, FILE *script)
{
	struct job_output_list outputs = outputs_of(plan);

	if (outputs.count) {
		fprintf(script, "    if ((step))%s && cd \"$work\"; then\n",
			checkpoint_owner_condition(plan));
		if (writes_outputs_in_place(plan))
			fputs("        drop_unchanged_outputs\n", script);
		array_each (output, &outputs)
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
		fputs("    # Copying back one archive is easier on the shared file system.\n"
		      "    if [[ $work != \"$run/work\" ]] && cd \"$work\"; then\n"
		      "        ((!step)) || find . ! -type d -cnewer \"$work.mark\" -print0 |\n"
		      "            tar --null -T - -cf - >\"$run/work.tar\" &&\n"
		      "            cd / && rm -rf \"$work\" \"$work.mark\"\n"
		      "    fi\n",
		      script);
}
