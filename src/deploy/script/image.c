/* Building or pulling an image, and converting it once for each content. */
#include <string.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "deploy/files/place.h"
#include "deploy/script/parts.h"
#include "host/runtimes/table.h"

#define LARGEST_DOCKERFILE_BYTES (1 << 20)
#define MARKER "# whorl: site"
/* Without spaces, and in small letters. The second is EASEY's. */
#define MARKERS NAME_LIST("#whorl:site", "###includelocalmpi###")

bool image_needs_preparing(const struct plan *plan)
{
	return plan->runtime && (!plan->image || place_is_in_registry(plan->image));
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
	const char *processor = plan_microarchitecture(plan),
		   *stated = json_text_at(plan->partition, "compiler_flags");
	bool is_arm = !strcmp(plan->target->architecture ?: "", "aarch64") && processor &&
		      !text_starts_with(processor, "armv");
	AUTO_FREE char *flags =
		stated	    ? alloc_string(stated)
		: processor ? alloc_printf("-O3 -m%s=%s", is_arm ? "cpu" : "arch", processor)
			    : alloc_string("-O3");
	AUTO_JSON json_t *value = json_text(flags);
	AUTO_FREE char *quoted = json_dumps(value, JSON_ENCODE_ANY);

	fprintf(dockerfile, "ENV CFLAGS=%s CXXFLAGS=%s FFLAGS=%s FCFLAGS=%s\n", quoted, quoted,
		quoted, quoted);
	if (json_at(plan->partition, "mpi.dockerfile"))
		fprintf(dockerfile, "%s\n", json_text_at(plan->partition, "mpi.dockerfile"));
}

static char *fit_dockerfile(const struct plan *plan, const char *path, struct error *error)
{
	AUTO_FREE char *text = file_read(path, LARGEST_DOCKERFILE_BYTES, NULL);
	bool is_marked = false;
	char *fitted;
	size_t size;

	if (!text) {
		document_refuse(plan->job, json_at(plan->job->root, "dockerfile"), error,
				"cannot read '%s': %m", path);
		error_remedy(error,
			     "Name a Dockerfile of up to 1 MiB, from the job file's folder.");
		return NULL;
	}

	FILE *stream = alloc_checked(open_memstream(&fitted, &size));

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
	if (!is_marked && plan->purpose == PURPOSE_JOB)
		log_warning("%s has no line `" MARKER
			    "`, so it is built without the site's compiler flags and MPI",
			    path);
	return fitted;
}

/* The builder's own cache knows what went into an image, and its id stands for that. */
static bool write_build(const struct plan *plan, const char *builder, FILE *script,
			struct error *error)
{
	AUTO_FREE char *path =
		document_path(plan->job, json_text_at(plan->job->root, "dockerfile"));
	AUTO_FREE char *context = file_folder_of(path), *fitted = fit_dockerfile(plan, path, error);

	if (!fitted)
		return false;
	fprintf(script, "    printf %%s %s >\"$run/Dockerfile\"\n    %s build", shell_word(fitted),
		builder);
	shell_put_words(script, json_at(plan->partition, "build_options"));
	fprintf(script,
		" --iidfile \"$run/image\" --file \"$run/Dockerfile\" %s\n"
		"    id=$(<\"$run/image\")\n",
		shell_word(context));
	return true;
}

bool image_write_preparing(const struct plan *plan, FILE *script, struct error *error)
{
	const struct runtime *runtime = plan->runtime;
	const char *builder = runtime->suffix ? json_text_at(plan->partition, "builder") ?: "podman"
					      : runtime->program;
	bool pulls_itself = plan->image && runtime->write_pull;

	if (pulls_itself)
		fprintf(script, "    id=$(sha256sum <<<%s | cut -c -64)\n",
			shell_word(plan->image));
	else if (plan->image)
		fprintf(script,
			"    name=%s\n"
			"    %s image inspect \"$name\" &>/dev/null || %s pull \"$name\"\n"
			"    id=$(%s image inspect --format '{{.Id}}' \"$name\")\n",
			shell_word(strstr(plan->image, "://") + strlen("://")), builder, builder,
			builder);
	else if (!write_build(plan, builder, script, error))
		return false;
	if (!runtime->suffix) {
		fputs("    echo \"$id\" >\"$run/image\"\n", script);
		return true;
	}
	fprintf(script,
		"    image=$cache/${id#sha256:}.%s\n"
		"    if [[ ! -e $image ]]; then\n"
		"        part=$(mktemp -d \"$cache/part.XXXXXX\")\n",
		runtime->suffix);
	if (pulls_itself)
		runtime->write_pull(runtime, plan->image, script);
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
