#include "deploy/planner/image.h"

#include <string.h>

#include "deploy/config/location.h"
#include "deploy/planner/microarchitecture.h"
#include "host/runtimes/table.h"

#define DEFAULT_GPU "nvidia"

static bool are_same(const char *a, const char *b)
{
	return a && b && !strcasecmp(a, b);
}

static bool do_differ(const char *a, const char *b)
{
	return a && b && strcasecmp(a, b) != 0;
}

/* 2.1 matches 2.1 and 2.1.3, but not 2.10. */
static bool has_version(const char *version, const char *wanted)
{
	return !wanted || (version && !strncasecmp(version, wanted, strlen(wanted)) &&
			   strchr(".-", version[strlen(wanted)]));
}

/* Why an image of the right application does not fit, or NULL. `gpu` is the required vendor. */
static const char *flaw_of(const struct plan_candidate *on, const char *gpu,
			   const struct site_image *entry)
{
	const struct job_application *wanted = &on->job->application;
	const char *library = entry->mpi.library, *architecture = entry->architecture;

	if (!has_version(entry->version, wanted->version))
		return "has another version";
	if (do_differ(architecture, on->target->architecture ?: wanted->architecture) ||
	    !microarchitecture_fit(on->partition, entry->microarchitecture))
		return "is built for a processor that the partition is not known to have";
	if (do_differ(library, wanted->mpi))
		return "has a different MPI library from the one requested";
	if (job_has_mpi(on->job) && !launches_with_srun(on->scheduler, on->partition) &&
	    do_differ(library, on->partition->mpi.library))
		return "has a different MPI library from the site's mpirun";
	if (gpu && !are_same(entry->gpu, gpu))
		return "does not support the GPU";
	array_each (option, &wanted->options)
		if (!names_include(&entry->options, *option))
			return "lacks an option that the job asks for";
	return NULL;
}

static int mpi_fit(const struct plan_candidate *on, const struct site_image *entry)
{
	if (!are_same(entry->mpi.library, on->partition->mpi.library))
		return 0;
	return 1 + are_same(entry->mpi.version, on->partition->mpi.version);
}

static bool is_better(const struct plan_candidate *on, const struct site_image *a,
		      const struct site_image *b)
{
	int order = ORDER(mpi_fit(on, a), mpi_fit(on, b)) * job_has_mpi(on->job)
		?: ORDER(microarchitecture_fit(on->partition, a->microarchitecture), microarchitecture_fit(on->partition, b->microarchitecture))
		?: ORDER(!a->gpu, !b->gpu)
		?: strverscmp(a->version ?: "", b->version ?: "")
		?: ORDER(b->options.count, a->options.count);

	return order > 0;
}

static const char *name_of(const struct site_image *entry)
{
	return entry->name ?: basename(entry->path);
}

static const struct site_image *search_catalog(const struct plan_candidate *on, int gpus,
					       struct plan_notes *notes)
{
	const char *name = on->job->application.name, *version = on->job->application.version,
		   *gpu = on->job->application.gpu
				  ?: gpus ? on->partition->gpu ?: DEFAULT_GPU
					  : NULL;
	const struct site_image *best = NULL, *nearest = NULL;
	int fitting = 0;

	array_each (entry, &on->request->site->images) {
		if (!are_same(entry->application, name))
			continue;
		if (!nearest || has_version(entry->version, version))
			nearest = entry;
		if (flaw_of(on, gpu, entry))
			continue;
		fitting++;
		best = !best || is_better(on, entry, best) ? entry : best;
	}
	if (best) {
		plan_set_reason(notes, Image,
				"%s, built for %s: the best of %d in the catalog that fit%s",
				name_of(best), best->microarchitecture ?: "any processor", fitting,
				fitting == 1 ? "s" : "");
		return best;
	}

	AUTO_FREE char *why =
		nearest ? alloc_printf(" (%s %s)", name_of(nearest), flaw_of(on, gpu, nearest))
			: NULL;

	text_list_printf(&notes->unmet,
			 "the site has no image of %s%s%s%s, so the job runs without a container",
			 name, version ? " " : "", version ?: "", why ?: "");
	plan_set_reason(notes, Image, "none, since the catalog has none that fits");
	return NULL;
}

/* NULL if the job's image is a path or a URL, and not a name in the catalog. */
static const struct site_image *find_named(const struct plan_candidate *on,
					   struct plan_notes *notes)
{
	const char *name = on->job->image;

	plan_set_reason(notes, Image, "%s, as requested", name);
	array_each (entry, &on->request->site->images) {
		if (!are_same(entry->name, name))
			continue;
		if (!microarchitecture_fit(on->partition, entry->microarchitecture))
			text_list_printf(&notes->unmet,
					 "%s is built for %s, which %s is not known to have", name,
					 entry->microarchitecture, on->target->name);
		return entry;
	}
	return NULL;
}

/* NULL if there is no image yet. */
static char *locate(const struct plan_candidate *on, const struct site_image *entry)
{
	const char *image = entry ? entry->path : on->job->image;

	if (!image || location_is_in_registry(image))
		return alloc_string(image);
	return entry ? document_path(&on->request->site->document, image)
		     : job_resolve(on->job, image);
}

struct plan_container choose_container(const struct plan_candidate *on, int gpus,
				       struct plan_notes *notes)
{
	const struct job_file *job = on->job;
	enum launchable_runtime runtime = on->partition->runtime;
	struct plan_container container = {0};

	if (do_differ(job->application.architecture, on->target->architecture))
		text_list_printf(&notes->unmet, "the job asks for %s, and %s is %s",
				 job->application.architecture, on->target->name,
				 on->target->architecture);
	if (job->image)
		container.entry = find_named(on, notes);
	else if (job->dockerfile)
		plan_set_reason(notes, Image, "built from %s for %s", job->dockerfile,
				microarchitecture_of(on->partition)
					?: "any processor, since the partition's is not known");
	else if (job->application.name)
		container.entry = search_catalog(on, gpus, notes);
	container.image = locate(on, container.entry);
	if (container.image || job->dockerfile)
		container.runtime = runtime == LAUNCHABLE_RUNTIME_COUNT
					    ? runtime_installed_for(container.image)
					    : runtime_to_launch(runtime);
	return container;
}
