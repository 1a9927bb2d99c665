#include "deploy/runtimes/runtime.h"

/* A converted image has its ENV in a file, which ch-run reads only when told to. */
static void write_start(const struct plan *plan, FILE *script)
{
	fputs("ch-run --bind .:" CONTAINER_WORK " --cd " CONTAINER_WORK, script);
	if (!plan->image || *plan->image != '/')
		fputs(" --set-env", script);
	shell_put_words(script, json_at(plan->partition, "runtime_options"));
	fputs(" \"$image\" --", script);
}

/* ch-convert finds an image only by a name. */
static void write_conversion(const struct plan *plan, const char *builder, FILE *script)
{
	(void)plan;
	fprintf(script,
		"        tag=localhost/whorl:${id#sha256:}\n"
		"        %s tag \"$id\" \"$tag\"\n"
		"        ch-convert -i %s -o squash --tmp \"$part\" \"$tag\" "
		"\"$part/image.sqfs\"\n",
		builder, builder);
}

const struct container_runtime charliecloud_container = {
	"charliecloud", "ch-run", "sqfs", write_start, .write_conversion = write_conversion};
