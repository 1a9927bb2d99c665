/* A path that a program puts together shows in no text, so the kernel is asked to refuse it. */
#include <string.h>

#include "base/text.h"
#include "deploy/schedulers/scheduler.h"
#include "deploy/script/bash.h"
#include "deploy/script/parts.h"

/* A confined process can neither mount nor gain privileges. */
#define MOUNTING_TOOLS                                                                             \
	NAME_LIST("apptainer", "singularity", "podman", "docker", "ch-run", "bwrap", "enroot",     \
		  "sarus", "shifter", "unshare", "sudo", "fusermount")

static bool can_confine(const struct plan *plan)
{
	json_t *steps = json_at(plan->job->root, "steps");
	AUTO_FREE char *text = json_dumps(steps, 0);

	for (const char *const *tool = MOUNTING_TOOLS; text && *tool; tool++)
		if (strstr(text, *tool))
			return false;
	return plan->purpose != PURPOSE_JOB && !plan->runtime;
}

static bool starts_ranks_apart(const struct plan *plan)
{
	each_item (step, json_at(plan->job->root, "steps"))
		if (document_flag(step, "mpi") &&
		    (plan->layout.nodes > 1 || scheduler_starts_with_srun(plan, step)))
			return true;
	return false;
}

void writable_write(const struct plan *plan, FILE *script)
{
	AUTO_FREE char *base = realpath(plan->job->folder, NULL);

	if (!can_confine(plan))
		return;
	fprintf(script, "\n%sallow_writing %s", bash_writable,
		shell_word(base ?: plan->job->folder));
	each_item (shared, json_at(plan->job->root, "shared")) {
		AUTO_FREE char *path = document_path(plan->job, json_text_at(shared, "path"));

		if (document_flag(shared, "writable"))
			fprintf(script, " %s", shell_word(path));
	}
	fprintf(script, "\n%s", starts_ranks_apart(plan) ? bash_separate_ranks : "");
}

void writable_write_ending(const struct plan *plan, FILE *script)
{
	if (can_confine(plan))
		fputs("    [[ ! ${own_temporary:-} ]] || rm -rf \"$own_temporary\"\n"
		      "    ((status == 0 || status == 124)) || echo 'whorl: a pilot or a trial may "
		      "write "
		      "only in its working folder, and to what is `shared` with `writable: true`' "
		      ">&2\n",
		      script);
}
