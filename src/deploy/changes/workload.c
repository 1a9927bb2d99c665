#include "deploy/changes/workload.h"

#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"
#include "deploy/changes/keyed_hash.h"
#include "deploy/config/location.h"
#include "deploy/scan/paths.h"
#include "model/schema/writer.h"

static char *digest_text(uint64_t digest)
{
	return alloc_printf("%016llx", (unsigned long long)digest);
}

/* NULL if the tree does not exist. */
static char *digest_of(const struct tree *tree)
{
	uint64_t digest;
	enum tree_state state = tree_digest(tree, &digest);

	return state == TREE_ABSENT ? NULL
	       : state == TREE_SEEN ? digest_text(digest)
				    : alloc_string(DIGEST_UNKNOWN);
}

struct tree workload_tree(const struct workload *workload, const struct dependency *dependency)
{
	return (struct tree){dependency->path, dependency->is_pattern,
			     .left_out = dependency->is_input ? NULL : job_path(workload->job)};
}

/* What the job says about its image, and the catalog entries that could match it. */
static json_t *describe_software(const struct job_file *job, const struct site *site)
{
	const char *wanted = job->image ?: job->application.name;
	json_t *facts =
		json_pack("[s?, s?, o?]", job->image, job->dockerfile,
			  job->application.name ? schema_to_sparse_json(job_application_schema(),
									&job->application)
						: NULL);

	array_each (image, &site->images)
		if (wanted &&
		    !strcasecmp((job->image ? image->name : image->application) ?: "", wanted))
			json_array_append_new(facts,
					      schema_to_sparse_json(site_image_schema(), image));
	return facts;
}

static json_t *describe_snippets(const struct site *site)
{
	json_t *snippets = site->snippets.items ? json_array() : json_null();

	array_each (snippet, &site->snippets)
		json_array_append_new(snippets,
				      schema_to_sparse_json(site_snippet_schema(), snippet));
	return snippets;
}

/* Takes over the description. Run folders store the label and the digest, so neither may change. */
static void add_setting(struct workload *workload, const char *label, json_t *description)
{
	AUTO_FREE char *text =
		alloc_checked(json_dumps(description, JSON_SORT_KEYS | JSON_ENCODE_ANY));

	array_push(&workload->settings,
		   {alloc_string(label), digest_text(hash_name(0, text, strlen(text)))});
	json_decref(description);
}

static void digest_settings(struct workload *workload, const struct site *site)
{
	const struct job_file *job = workload->job;
	AUTO_FREE char *folder = workload->dependencies.folder ? realpath(job->base, NULL) : NULL;

	add_setting(workload, "the choice of image", describe_software(job, site));
	add_setting(workload, "the working folder",
		    json_pack("[o, s?]", json_name(folder ?: ""), job->directory));
	add_setting(workload, "the number of GPUs", json_count(either(job->resources.gpus, 0)));
	/* The site's snippets count, since one may load another version of the program. */
	add_setting(workload, "a snippet of the site's", describe_snippets(site));
}

void workload_open(struct workload *workload, const struct job_file *job, const struct site *site,
		   bool is_trial)
{
	*workload = (struct workload){job, .images = alloc_zeroed(1, sizeof(variable_list)),
				      .site_path = site->document.path};
	dependencies_find(&workload->dependencies, job);
	surroundings_find(&workload->surroundings, workload->dependencies.folder);
	digest_settings(workload, site);
	array_each (dependency, &workload->dependencies.files) {
		struct tree tree = workload_tree(workload, dependency);

		dependency->digest = digest_of(&tree);
	}
	array_each (input, &job->inputs)
		if (!is_trial && !workload->unchecked_input && !input->sha256 &&
		    location_kind(input->from) != LOCATION_LOCAL)
			workload->unchecked_input = location_name(input->from);
}

char *workload_environment_digest(const struct workload *workload, bool creates_key)
{
	AUTO_JSON json_t *values = json_object();
	uint64_t digest = 0;

	array_each (variable, &workload->dependencies.variables)
		json_object_set_new(values, variable->name, json_text(variable->value));

	AUTO_FREE char *text = alloc_checked(json_dumps(values, JSON_SORT_KEYS));

	return !json_object_size(values) || keyed_hash(text, creates_key, &digest)
		       ? digest_text(digest)
		       : alloc_string(DIGEST_UNKNOWN);
}

const char *workload_image_digest(const struct workload *workload, const char *path)
{
	if (!variables_get(workload->images, path)) {
		AUTO_FREE char *digest = digest_of(&(struct tree){path, .is_root_fs = true});

		variables_set(workload->images, path, digest ?: DIGEST_UNKNOWN);
	}
	return variables_get(workload->images, path);
}

char *workload_submitter(void)
{
	static uint64_t mark;

	mark = mark ?: hash_number(hash_number(0, getpid()), clock_now_ns());
	return digest_text(mark);
}

struct run_digests workload_digests(const struct workload *workload, const char *image,
				    const char *builder)
{
	bool is_local = image && !location_is_in_registry(image);
	struct run_digests digests = {
		.environment = workload_environment_digest(workload, true),
		.image = is_local ? alloc_string(workload_image_digest(workload, image)) : NULL,
		.builder = image && !is_local ? alloc_string(builder) : NULL,
		.submitter = workload_submitter(),
	};

	schema_start_list(&digests.files);
	array_each (file, &workload->dependencies.files)
		if (file->digest)
			variables_add(&digests.files, file->label, file->digest);
	variables_update(&digests.settings, &workload->settings);
	if (workload->surroundings.entries.items)
		schema_start_list(&digests.entries);
	array_each (name, &workload->surroundings.entries)
		text_list_add(&digests.entries, *name);
	return digests;
}

bool workload_may_watch(const struct workload *workload, const char *path)
{
	const char *base = workload->job->base,
		   *rest = text_path_is_within(path, base) ? path + strlen(base) : path;

	array_each (variable, &workload->dependencies.variables)
		if (*variable->value &&
		    strstr(*variable->value == '/' ? path : rest, variable->value))
			return false;
	return !paths_is_system_software(path) && !file_is_same(path, job_path(workload->job));
}

void workload_close(struct workload *workload)
{
	surroundings_free(&workload->surroundings);
	dependencies_free(&workload->dependencies);
	variables_free(&workload->settings);
	if (workload->images)
		variables_free(workload->images);
	free(workload->images);
	free(workload->unchecked_input);
	*workload = (struct workload){0};
}
