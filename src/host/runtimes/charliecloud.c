#include <string.h>

#include "host/runtimes/runtime.h"

static bool charliecloud_holds(const struct process_facts *process)
{
	return words_variable(&process->environment, "CH_RUNNING");
}

/* The image is the first word that is neither an option nor an option's value. */
static char *charliecloud_image(const struct container_view *view)
{
	const char *const *take_value =
		NAME_LIST("-b", "--bind", "-c", "--cd", "-g", "--gid", "-m", "--mount", "-s",
			  "--storage", "-u", "--uid", "--join-ct", "--join-pid", "--join-tag",
			  "--unset-env", "--warnings");

	if (!view->commands.count)
		return NULL;

	const struct words *command = &view->commands.items[0];

	for (const char *word = words_at(command, 1); word; word = words_after(command, word)) {
		if (*word != '-')
			return alloc_string(word);

		/* In a run of short options, only the last can take the next word. */
		char last[] = {'-', word[strlen(word) - 1], '\0'};
		bool is_run = word[1] != '-' && strspn(word + 1, "jtvwq") == strlen(word) - 2;

		if (text_is_in(is_run ? last : word, take_value))
			word = words_after(command, word);
	}
	return NULL;
}

/* A converted image has its ENV in a file, which ch-run reads only when told to. */
static void write_start(const struct runtime *runtime, const struct container_launch *launch,
			FILE *script)
{
	fprintf(script, "%s --bind .:" CONTAINER_WORK " --cd " CONTAINER_WORK, runtime->program);
	if (!launch->image || *launch->image != '/')
		fputs(" --set-env", script);
	runtime_put_options(script, launch);
	fputs(" \"$image\" --", script);
}

/* ch-convert finds an image only by a name. */
static void write_conversion(const struct runtime *runtime, const char *builder, FILE *script)
{
	(void)runtime;
	fprintf(script,
		"        tag=localhost/whorl:${id#sha256:}\n"
		"        %s tag \"$id\" \"$tag\"\n"
		"        ch-convert -i %s -o squash --tmp \"$part\" \"$tag\" "
		"\"$part/image.sqfs\"\n",
		builder, builder);
}

const struct runtime charliecloud_runtime = {
	.name = "charliecloud",
	.programs = NAME_LIST("ch-run"),
	.starters = NAME_LIST("ch-run"),
	.holds = charliecloud_holds,
	.image = charliecloud_image,
	.program = "ch-run",
	.images = {[IMAGE_NATIVE] = "*.@(sqfs|squashfs)", [IMAGE_POSSIBLE] = "!(*.sif)"},
	.suffix = "sqfs",
	.write_start = write_start,
	.write_conversion = write_conversion,
};
