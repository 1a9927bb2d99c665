/* Apptainer, and Singularity, from which it comes. */
#include <fnmatch.h>
#include <string.h>

#include "base/file.h"
#include "host/runtimes/runtime.h"

static const char *image_variable(const struct process_facts *process)
{
	return words_variable(&process->environment, "APPTAINER_CONTAINER")
		       ?: words_variable(&process->environment, "SINGULARITY_CONTAINER");
}

static bool apptainer_holds(const struct process_facts *process)
{
	return image_variable(process);
}

/* An image that had to be unpacked is known inside only by its temporary folder. */
static char *apptainer_image(const struct container_view *view)
{
	const char *image = image_variable(view->payload);

	if (image && strstr(image, "/rootfs-") && view->commands.count)
		words_each (word, &view->commands.items[0])
			if (!fnmatch("*.sif", word, 0) || strstr(word, "://"))
				return alloc_string(word);
	return alloc_string(image);
}

static void write_bind(const char *path, const char *option, FILE *script)
{
	AUTO_FREE char *bind = alloc_printf("%s:%s:%s", path, path, option);

	if (*path == '/' && path[1] && !strpbrk(path, ":,") && file_is_folder(path)) {
		fputs(" --bind", script);
		runtime_put_word(script, bind);
	}
}

static void write_start(const struct runtime *runtime, const struct container_launch *launch,
			FILE *script)
{
	fprintf(script, "%s --quiet exec%s --bind .:" CONTAINER_WORK " --pwd " CONTAINER_WORK,
		runtime->program,
		!launch->gpus			     ? ""
		: launch->gpus == CONTAINER_AMD_GPUS ? " --rocm"
						     : " --nv");
	array_each (path, &launch->read_only)
		write_bind(*path, "ro", script);
	array_each (path, &launch->writable)
		write_bind(*path, "rw", script);
	runtime_put_options(script, launch);
	fputs(" \"$image\"", script);
}

/* Apptainer would split the archive's path at a colon, so it gets a relative one. */
static void write_conversion(const struct runtime *runtime, const char *builder, FILE *script)
{
	fprintf(script,
		"        %s save \"$id\" >\"$part/image.tar\"\n"
		"        (cd \"$part\" && %s build image.sif docker-archive:image.tar)\n",
		builder, runtime->program);
}

static void write_pull(const struct runtime *runtime, const char *address, FILE *script)
{
	fprintf(script, "        %s pull \"$part/image.sif\"", runtime->program);
	runtime_put_word(script, address);
	fputc('\n', script);
}

const struct runtime apptainer_runtime = {
	.name = "apptainer",
	.programs = NAME_LIST("apptainer", "singularity"),
	.starters = NAME_LIST("starter", "starter-suid"),
	.holds = apptainer_holds,
	.image = apptainer_image,
	.program = "apptainer",
	.images = {[IMAGE_USUAL] = "*"},
	.suffix = "sif",
	.variable_prefix = "APPTAINER",
	.write_start = write_start,
	.write_conversion = write_conversion,
	.write_pull = write_pull,
};

/* Its containers are detected, and recorded, as those of Apptainer. */
const struct runtime singularity_runtime = {
	.name = "singularity",
	.program = "singularity",
	.images = {[IMAGE_USUAL] = "*"},
	.suffix = "sif",
	.variable_prefix = "SINGULARITY",
	.write_start = write_start,
	.write_conversion = write_conversion,
	.write_pull = write_pull,
};
