#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "deploy/runtimes/runtime.h"

static void write_bind(const char *path, const char *option, FILE *script)
{
	AUTO_FREE char *bind = alloc_printf("%s:%s:%s", path, path, option);

	if (*path == '/' && path[1] && !strpbrk(path, ":,") && file_is_folder(path))
		fprintf(script, " --bind %s", shell_word(bind));
}

/* It shows the container the user's own folders, which a pilot or a trial must not change. */
static void write_guards(const struct plan *plan, FILE *script)
{
	for (const char *const *name = NAME_LIST("HOME", "SCRATCH", "WORK", "PROJECT"); *name;
	     name++)
		write_bind(getenv(*name) ?: "", "ro", script);
	each_item (shared, json_at(plan->job->root, "shared")) {
		AUTO_FREE char *path = document_path(plan->job, json_text_at(shared, "path"));

		if (document_flag(shared, "writable"))
			write_bind(path, "rw", script);
	}
}

static void write_start(const struct plan *plan, FILE *script)
{
	fprintf(script, "%s --quiet exec%s --bind .:" CONTAINER_WORK " --pwd " CONTAINER_WORK,
		plan->runtime->program,
		!plan->gpus		       ? ""
		: container_has_amd_gpus(plan) ? " --rocm"
					       : " --nv");
	if (plan->purpose != PURPOSE_JOB)
		write_guards(plan, script);
	shell_put_words(script, json_at(plan->partition, "runtime_options"));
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
