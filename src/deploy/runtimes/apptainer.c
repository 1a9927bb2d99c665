#include "deploy/runtimes/runtime.h"

static void write_start(const struct plan *plan, FILE *script)
{
	fprintf(script, "%s --quiet exec%s --bind .:" CONTAINER_WORK " --pwd " CONTAINER_WORK,
		plan->runtime->program,
		!plan->gpus		       ? ""
		: container_has_amd_gpus(plan) ? " --rocm"
					       : " --nv");
	shell_put_words(script, fingerprint_get(plan->partition, "runtime_options"));
	fputs(" \"$image\"", script);
}

/* It would split an archive's path at a colon. */
static void write_conversion(const struct plan *plan, const char *builder, FILE *script)
{
	fprintf(script,
		"        %s save \"$id\" >\"$part/image.tar\"\n"
		"        (cd \"$part\" && %s build image.sif docker-archive:image.tar)\n",
		builder, plan->runtime->program);
}

static void write_pull(const struct plan *plan, FILE *script)
{
	fprintf(script, "        %s pull \"$part/image.sif\" %s\n", plan->runtime->program,
		shell_word(plan->image));
}

const struct container_runtime apptainer_container = {
	"apptainer", "apptainer", "sif", write_start, write_conversion, write_pull, "APPTAINER"};
const struct container_runtime singularity_container = {"singularity", "singularity",	 "sif",
							write_start,   write_conversion, write_pull,
							"SINGULARITY"};
