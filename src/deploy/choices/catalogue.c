/* The image: the one that the job names, one to build, or the best of the site's catalogue. */
#include <string.h>

#include "deploy/choices/parts.h"
#include "deploy/choices/processor.h"
#include "deploy/files/job_file.h"
#include "deploy/files/place.h"
#include "deploy/schedulers/scheduler.h"
#include "host/runtimes/table.h"

#define USUAL_GPU "nvidia"

static bool are_same(const char *a, const char *b)
{
	return a && b && !strcasecmp(a, b);
}

static bool do_differ(const char *a, const char *b)
{
	return a && b && strcasecmp(a, b) != 0;
}

/* 2.1 asks for 2.1 and 2.1.3, and not for 2.10. */
static bool has_version(const char *version, const char *wanted)
{
	return !wanted || (version && !strncasecmp(version, wanted, strlen(wanted)) &&
			   strchr(".-", version[strlen(wanted)]));
}

static const char *wanted_gpu(const struct plan *plan)
{
	return json_text_at(plan->job->root, "application.gpu")
		       ?: plan->gpus ? json_text_at(plan->partition, "gpu") ?: USUAL_GPU
				     : NULL;
}

static int fit_of(const struct plan *plan, const json_t *entry)
{
	return processor_fit(json_text_at(entry, "microarchitecture"),
			     json_text_at(plan->partition, "microarchitecture"),
			     processor_level(plan->target));
}

/* Why an image of the right application will not do, or NULL. */
static const char *flaw_of(const struct plan *plan, const json_t *entry)
{
	const json_t *wanted = json_at(plan->job->root, "application");
	const char *library = json_text_at(entry, "mpi.library"),
		   *architecture = json_text_at(entry, "architecture");

	if (!has_version(json_text_at(entry, "version"), json_text_at(wanted, "version")))
		return "is of another version";
	if (do_differ(architecture,
		      plan->target->architecture ?: json_text_at(wanted, "architecture")) ||
	    !fit_of(plan, entry))
		return "is built for a processor that the partition is not known to have";
	if (do_differ(library, json_text_at(wanted, "mpi")))
		return "has another MPI than the job asks for";
	if (job_file_has_mpi(plan->job->root) && !scheduler_uses_srun(plan) &&
	    do_differ(library, json_text_at(plan->partition, "mpi.library")))
		return "has another MPI than the site's launcher";
	if (wanted_gpu(plan) && !are_same(json_text_at(entry, "gpu"), wanted_gpu(plan)))
		return "is not for the GPU";
	each_item (option, json_at(wanted, "options"))
		if (!document_list_has(json_at(entry, "options"), json_string_value(option)))
			return "lacks an option that the job asks for";
	return NULL;
}

static int mpi_fit(const struct plan *plan, const json_t *entry)
{
	if (!are_same(json_text_at(entry, "mpi.library"),
		      json_text_at(plan->partition, "mpi.library")))
		return 0;
	return 1 + are_same(json_text_at(entry, "mpi.version"),
			    json_text_at(plan->partition, "mpi.version"));
}

static bool is_better(const struct plan *plan, const json_t *a, const json_t *b)
{
	int order = ORDER(mpi_fit(plan, a), mpi_fit(plan, b)) * job_file_has_mpi(plan->job->root)
		?: ORDER(fit_of(plan, a), fit_of(plan, b))
		?: ORDER(!json_at(a, "gpu"), !json_at(b, "gpu"))
		?: strverscmp(json_text_at(a, "version") ?: "", json_text_at(b, "version") ?: "")
		?: ORDER(json_array_size(json_at(b, "options")), json_array_size(json_at(a, "options")));

	return order > 0;
}

static const char *name_of(const json_t *entry)
{
	return json_text_at(entry, "name") ?: basename(json_text_at(entry, "path"));
}

static char *locate(const struct document *document, const char *image)
{
	return place_is_in_registry(image) ? alloc_string(image) : document_path(document, image);
}

static void search_catalogue(struct plan *plan)
{
	const char *name = json_text_at(plan->job->root, "application.name"),
		   *version = json_text_at(plan->job->root, "application.version");
	const json_t *nearest = NULL;
	int fitting = 0;

	each_item (entry, json_at(plan->site->document.root, "images")) {
		if (!are_same(json_text_at(entry, "application"), name))
			continue;
		if (!nearest || has_version(json_text_at(entry, "version"), version))
			nearest = entry;
		fitting += !flaw_of(plan, entry);
		if (!flaw_of(plan, entry) && (!plan->entry || is_better(plan, entry, plan->entry)))
			plan->entry = entry;
	}
	if (plan->entry) {
		plan_explain(plan, "Image",
			     "%s, built for %s: the best of %d in the catalogue that fit%s",
			     name_of(plan->entry),
			     json_text_at(plan->entry, "microarchitecture") ?: "any processor",
			     fitting, fitting == 1 ? "s" : "");
		return;
	}

	AUTO_FREE char *why =
		nearest ? alloc_printf(" (%s %s)", name_of(nearest), flaw_of(plan, nearest)) : NULL;

	plan_note(plan->lacks,
		  "the site has no image of %s%s%s%s, so the job runs without a container", name,
		  version ? " " : "", version ?: "", why ?: "");
	plan_explain(plan, "Image", "none, since the catalogue has none that fits");
}

static void take_named(struct plan *plan, const char *name)
{
	each_item (entry, json_at(plan->site->document.root, "images"))
		if (!plan->entry && are_same(json_text_at(entry, "name"), name))
			plan->entry = entry;
	if (plan->entry && !fit_of(plan, plan->entry))
		plan_note(plan->lacks, "%s is built for %s, which %s is not known to have", name,
			  json_text_at(plan->entry, "microarchitecture"), plan->target->name);
	if (!plan->entry)
		plan->image = locate(plan->job, name);
	plan_explain(plan, "Image", "%s, as stated", name);
}

void choose_image(struct plan *plan)
{
	const json_t *job = plan->job->root;
	const char *dockerfile = json_text_at(job, "dockerfile"),
		   *architecture = json_text_at(job, "application.architecture");

	if (do_differ(architecture, plan->target->architecture))
		plan_note(plan->lacks, "the job asks for %s, and %s is %s", architecture,
			  plan->target->name, plan->target->architecture);
	if (json_at(job, "image"))
		take_named(plan, json_text_at(job, "image"));
	else if (dockerfile)
		plan_explain(plan, "Image", "built from %s for %s", dockerfile,
			     plan_microarchitecture(plan)
				     ?: "any processor, since the partition's is not known");
	else if (json_at(job, "application"))
		search_catalogue(plan);
	if (plan->entry)
		plan->image = locate(&plan->site->document, json_text_at(plan->entry, "path"));
	if (!plan->image && !dockerfile)
		return;

	const char *runtime = json_text_at(plan->partition, "runtime");
	struct error error;

	plan->runtime =
		runtime ? runtime_to_launch(runtime, &error) : runtime_installed_for(plan->image);
	if (!plan->runtime)
		plan_note(plan->lacks, "%s", error.cause);
}
