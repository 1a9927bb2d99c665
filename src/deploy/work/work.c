#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"
#include "deploy/files/place.h"
#include "deploy/work/parts.h"
#include "deploy/work/secret.h"

static json_t *json_digest(uint64_t digest)
{
	return json_sprintf("%016llx", (unsigned long long)digest);
}

/* NULL if it is absent. */
static json_t *digest_of(const struct tree *tree)
{
	uint64_t digest;
	enum tree_state state = tree_digest(tree, &digest);

	return state == TREE_ABSENT ? NULL : state == TREE_SEEN ? json_digest(digest) : json_null();
}

struct tree work_tree(const struct work *work, const struct source *source)
{
	return (struct tree){source->path, source->is_pattern,
			     .left_out = source->is_input ? NULL : work->job->path};
}

/* What the job says of its image, and the entries of the catalogue that may answer it. */
static json_t *software_of(const json_t *job, const struct site *site)
{
	json_t *facts = json_pack("[O?, O?, O?]", json_at(job, "image"), json_at(job, "dockerfile"),
				  json_at(job, "application"));
	const char *image = json_text_at(job, "image"),
		   *wanted = image ?: json_text_at(job, "application.name");

	each_item (entry, wanted ? json_at(site->document.root, "images") : NULL)
		if (!strcasecmp(json_text_at(entry, image ? "name" : "application") ?: "", wanted))
			json_array_append(facts, entry);
	return facts;
}

/* A snippet may load another version of the program. */
static json_t *digest_settings(const struct work *work, const struct site *site)
{
	const json_t *job = work->job->root;
	AUTO_FREE char *folder = work->sources.folder ? realpath(work->job->folder, NULL) : NULL;
	json_t *settings = json_pack(
		"{s:o, s:[o, O?], s:o, s:O?}", "the choice of image", software_of(job, site),
		"the working folder", json_name(folder ?: ""), json_at(job, "directory"),
		"the number of GPUs", json_count(either(json_number_at(job, "resources.gpus"), 0)),
		"a snippet of the site's", json_at(site->document.root, "snippets"));
	const char *label;
	json_t *value;

	json_object_foreach (settings, label, value) {
		AUTO_FREE char *text =
			alloc_checked(json_dumps(value, JSON_SORT_KEYS | JSON_ENCODE_ANY));

		json_object_set_new(settings, label, json_digest(hash_name(0, text, strlen(text))));
	}
	return settings;
}

void work_open(struct work *work, const struct document *job, const struct site *site,
	       bool is_trial)
{
	*work = (struct work){job, .digests = json_object(), .images = json_object(),
			      .is_trial = is_trial, .site_path = site->document.path};
	sources_find(&work->sources, job);
	nearby_find(&work->nearby, work->sources.folder);
	work->settings = digest_settings(work, site);
	array_each (source, &work->sources.files) {
		struct tree tree = work_tree(work, source);

		if (!json_object_get(work->digests, source->label))
			json_object_set_new(work->digests, source->label, digest_of(&tree));
	}
	each_item (input, is_trial ? NULL : json_at(job->root, "inputs"))
		if (!work->remote && place_kind(json_text_at(input, "from")) != PLACE_LOCAL &&
		    !json_at(input, "sha256"))
			work->remote = place_name(json_text_at(input, "from"));
}

json_t *work_environment_digest(const struct work *work, bool makes_key)
{
	AUTO_FREE char *text = alloc_checked(json_dumps(work->sources.variables, JSON_SORT_KEYS));
	uint64_t digest = 0;

	return !json_object_size(work->sources.variables) || secret_digest(text, makes_key, &digest)
		       ? json_digest(digest)
		       : json_null();
}

const json_t *work_image_digest(const struct work *work, const char *path)
{
	if (!json_object_get(work->images, path))
		json_object_set_new_nocheck(work->images, path,
					    digest_of(&(struct tree){path, .is_root_fs = true})
						    ?: json_null());
	return json_object_get(work->images, path);
}

json_t *work_submitter(void)
{
	static uint64_t mark;

	mark = mark ?: hash_number(hash_number(0, getpid()), clock_now_ns());
	return json_digest(mark);
}

json_t *work_record(const struct work *work, const char *image, const char *builder)
{
	bool is_local = image && !place_is_in_registry(image);

	return json_pack("{s:O, s:O, s:o, s:O*, s:s*, s:o, s:O*}", "settings", work->settings,
			 "files", work->digests, "environment", work_environment_digest(work, true),
			 "image", is_local ? work_image_digest(work, image) : NULL, "builder",
			 image && !is_local ? builder : NULL, "submitter", work_submitter(),
			 "entries", work->nearby.entries);
}

bool work_may_watch(const struct work *work, const char *path)
{
	const char *home = work->job->folder, *name,
		   *rest = text_path_is_within(path, home) ? path + strlen(home) : path;
	json_t *value;

	json_object_foreach (work->sources.variables, name, value) {
		const char *text = json_string_value(value) ?: "";

		if (*text && strstr(*text == '/' ? path : rest, text))
			return false;
	}
	return !sources_is_installed(path) && !file_is_same(path, work->job->path);
}

void work_close(struct work *work)
{
	nearby_free(&work->nearby);
	sources_free(&work->sources);
	json_decref(work->digests);
	json_decref(work->settings);
	json_decref(work->images);
	free(work->remote);
	*work = (struct work){0};
}
