#include "deploy/script/image.h"

#include <string.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "deploy/config/location.h"
#include "deploy/planner/microarchitecture.h"
#include "deploy/script/shell.h"

#define LARGEST_DOCKERFILE_BYTES (1 << 20)
#define MARKER "# whorl: site"
/* In lower case and without spaces. The second is EASEY's marker. */
#define MARKERS NAME_LIST("#whorl:site", "###includelocalmpi###")

bool image_needs_preparing(const struct plan *plan)
{
	return plan->container.runtime &&
	       (!plan->container.image || location_is_in_registry(plan->container.image));
}

static bool is_marker(const char *line)
{
	AUTO_FREE char *bare = alloc_string(line);
	char *end = bare;

	for (; *line; line++)
		if (!strchr(" \t", *line))
			*end++ = *line >= 'A' && *line <= 'Z' ? *line - 'A' + 'a' : *line;
	*end = '\0';
	return text_is_in(bare, MARKERS);
}

static void write_site_lines(const struct plan *plan, FILE *dockerfile)
{
	const char *processor = microarchitecture_of(plan->partition),
		   *site_flags = plan->partition->compiler_flags;
	bool is_arm = !strcmp(plan->partition->machine->architecture ?: "", "aarch64") &&
		      processor && !text_starts_with(processor, "armv");
	AUTO_FREE char *flags =
		site_flags  ? alloc_string(site_flags)
		: processor ? alloc_printf("-O3 -m%s=%s", is_arm ? "cpu" : "arch", processor)
			    : alloc_string("-O3");
	AUTO_JSON json_t *value = json_text(flags);
	AUTO_FREE char *quoted = json_dumps(value, JSON_ENCODE_ANY);

	fprintf(dockerfile, "ENV CFLAGS=%s CXXFLAGS=%s FFLAGS=%s FCFLAGS=%s\n", quoted, quoted,
		quoted, quoted);
	if (plan->partition->mpi.dockerfile)
		fprintf(dockerfile, "%s\n", plan->partition->mpi.dockerfile);
}

static char *adapt_dockerfile(const struct plan *plan, const char *path, struct error *error)
{
	AUTO_FREE char *text = file_read(path, LARGEST_DOCKERFILE_BYTES, NULL);
	bool is_marked = false;
	char *adapted;
	size_t size;

	if (!text) {
		job_fail(plan->request.job, job_line(plan->request.job, dockerfile), error,
			 "cannot read '%s': %m", path);
		error_remedy(
			error,
			"Name a Dockerfile of up to 1 MiB. A relative path starts from the job "
			"file's folder.");
		return NULL;
	}

	FILE *stream = alloc_checked(open_memstream(&adapted, &size));

	for (char *rest = (char *)text_skip_byte_order_mark(text), *line;
	     (line = strsep(&rest, "\n")) && (rest || *line);) {
		line[strcspn(line, "\r")] = '\0';
		is_marked |= is_marker(line);
		if (is_marker(line))
			write_site_lines(plan, stream);
		else
			fprintf(stream, "%s\n", line);
	}
	fclose(stream);
	if (!is_marked && plan->request.purpose == PURPOSE_JOB)
		log_warning("%s has no line `" MARKER
			    "`, so it is built without the site's compiler flags and MPI",
			    path);
	return adapted;
}

/* The builder's cache tracks what went into an image, so the image id identifies its content. */
static bool write_build(const struct plan *plan, const char *builder, FILE *script,
			struct error *error)
{
	AUTO_FREE char *path = job_resolve(plan->request.job, plan->request.job->dockerfile);
	AUTO_FREE char *context = file_folder_of(path),
		       *adapted = adapt_dockerfile(plan, path, error);

	if (!adapted)
		return false;
	fprintf(script, "    printf %%s %s >\"$run/Dockerfile\"\n    %s build", shell_word(adapted),
		builder);
	shell_put_words(script, &plan->partition->build_options);
	fprintf(script,
		" --iidfile \"$run/image\" --file \"$run/Dockerfile\" %s\n"
		"    id=$(<\"$run/image\")\n",
		shell_word(context));
	return true;
}

bool image_write_preparing(const struct plan *plan, FILE *script, struct error *error)
{
	const struct runtime *runtime = plan->container.runtime;
	const char *builder = plan_builder(plan);
	bool pulls_itself = plan->container.image && runtime_pulls_images(runtime);

	if (pulls_itself)
		fprintf(script, "    id=$(sha256sum <<<%s | cut -c -64)\n",
			shell_word(plan->container.image));
	else if (plan->container.image)
		fprintf(script,
			"    name=%s\n"
			"    %s image inspect \"$name\" &>/dev/null || %s pull \"$name\"\n"
			"    id=$(%s image inspect --format '{{.Id}}' \"$name\")\n",
			shell_word(strstr(plan->container.image, "://") + strlen("://")), builder,
			builder, builder);
	else if (!write_build(plan, builder, script, error))
		return false;
	if (!runtime_uses_image_files(runtime)) {
		fputs("    echo \"$id\" >\"$run/image\"\n", script);
		return true;
	}
	fprintf(script,
		"    image=$cache/${id#sha256:}.%s\n"
		"    if [[ ! -e $image ]]; then\n"
		"        part=$(mktemp -d \"$cache/part.XXXXXX\")\n",
		runtime->suffix);
	if (pulls_itself)
		runtime->write_pull(runtime, plan->container.image, script);
	else
		runtime->write_conversion(runtime, builder, script);
	fprintf(script,
		"        mv -T \"$part/image.%s\" \"$image\"\n"
		"        rm -r \"$part\"\n"
		"    fi\n"
		"    echo \"$image\" >\"$run/image\"\n",
		runtime->suffix);
	return true;
}
