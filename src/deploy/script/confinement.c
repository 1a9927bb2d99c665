#include "deploy/script/confinement.h"

#include <string.h>

#include "base/text.h"
#include "deploy/script/bash.h"
#include "deploy/script/launcher.h"
#include "deploy/script/shell.h"

/* A job that uses these is not confined, since it could then neither mount nor gain privileges. */
#define MOUNTING_TOOLS                                                                             \
	NAME_LIST("apptainer", "singularity", "podman", "docker", "ch-run", "bwrap", "enroot",     \
		  "sarus", "shifter", "unshare", "sudo", "fusermount")

static bool names_mounting_tool(const char *text)
{
	for (const char *const *tool = MOUNTING_TOOLS; text && *tool; tool++)
		if (strstr(text, *tool))
			return true;
	return false;
}

static bool can_confine(const struct plan *plan)
{
	array_each (step, &plan->request.job->steps) {
		text_list texts = job_step_texts(step);

		if (names_mounting_tool(step->name))
			return false;
		array_each (text, &texts)
			if (names_mounting_tool(*text))
				return false;
	}
	return plan->request.purpose != PURPOSE_JOB && !plan->container.runtime;
}

static bool confines_each_rank(const struct plan *plan, const struct job_step *step)
{
	return step->mpi.is_true && (plan->layout.nodes > 1 || launcher_is_srun(plan, step));
}

void confinement_write(const struct plan *plan, FILE *script)
{
	AUTO_FREE char *base = realpath(plan->request.job->base, NULL);

	if (!can_confine(plan))
		return;
	fprintf(script, "\n%sallow_writing %s", bash_writable,
		shell_word(base ?: plan->request.job->base));
	array_each (shared, &plan->request.job->shared) {
		AUTO_FREE char *path = job_resolve(plan->request.job, shared->path);

		if (shared->writable.is_true)
			fprintf(script, " %s", shell_word(path));
	}
	fprintf(script, "\n%s", plan_has_step(plan, confines_each_rank) ? bash_separate_ranks : "");
}

void confinement_write_cleanup(const struct plan *plan, FILE *script)
{
	if (can_confine(plan))
		fputs("    [[ ! ${own_temporary:-} ]] || rm -rf \"$own_temporary\"\n"
		      "    ((status == 0 || status == 124)) || echo 'whorl: a pilot or a trial may "
		      "write "
		      "only in its working folder, and to what is `shared` with `writable: true`' "
		      ">&2\n",
		      script);
}
