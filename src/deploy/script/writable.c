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

/* Ranks that are confined one by one cannot read each other's memory. */
static bool can_confine(const struct plan *plan)
{
	json_t *steps = fingerprint_get(plan->job->root, "steps");
	AUTO_FREE char *text = json_dumps(steps, 0);

	for (const char *const *tool = MOUNTING_TOOLS; text && *tool; tool++)
		if (strstr(text, *tool))
			return false;
	each_item (step, steps)
		if (document_flag(step, "mpi") && scheduler_starts_with_srun(plan, step))
			return false;
	return plan->purpose != PURPOSE_JOB && !plan->runtime && plan->layout.nodes == 1;
}

void writable_write(const struct plan *plan, FILE *script)
{
	AUTO_FREE char *base = realpath(plan->job->folder, NULL);

	if (!can_confine(plan))
		return;
	fprintf(script, "\n%sallow_writing %s", bash_writable,
		shell_word(base ?: plan->job->folder));
	each_item (shared, fingerprint_get(plan->job->root, "shared")) {
		AUTO_FREE char *path = document_path(plan->job, json_string_value(shared));

		fprintf(script, " %s", shell_word(path));
	}
	fputc('\n', script);
}

void writable_write_ending(const struct plan *plan, FILE *script)
{
	if (can_confine(plan))
		fputs("    [[ ! ${own_temporary:-} ]] || rm -rf \"$own_temporary\"\n"
		      "    ((status == 0 || status == 124)) || echo 'whorl: a pilot or a trial may "
		      "write "
		      "only in its working folder, and to what the job lists under `shared`' >&2\n",
		      script);
}
