#include "deploy/sandbox/boundary.h"

#include <dirent.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "deploy/scan/paths.h"
#include "host/runtimes/runtime.h"

void boundary_free(struct boundary *boundary)
{
	free(boundary->folder);
	free(boundary->mirror);
	free(boundary->copy);
	words_free(&boundary->shared);
}

/* Sharing a parent of the working folder does not share the working folder itself. */
bool boundary_shares(const struct boundary *boundary, const char *path)
{
	words_each (shared, &boundary->shared)
		if (text_path_is_within(path, shared) &&
		    boundary_holds(boundary, path) == boundary_holds(boundary, shared))
			return true;
	return false;
}

bool boundary_holds(const struct boundary *boundary, const char *path)
{
	return boundary->folder && text_path_is_within(path, boundary->folder);
}

bool boundary_allows(const struct boundary *boundary, const char *path, const char *origin)
{
	if (boundary_holds(boundary, path) || boundary_shares(boundary, path) ||
	    !paths_is_user_data(path) ||
	    (boundary->plan->container.runtime && text_path_is_within(path, CONTAINER_WORK)))
		return true;
	error_set(boundary->error, "%s leads to '%s', which a %s could change", origin, path,
		  boundary->purpose);
	return error_remedy(
		boundary->error,
		"If the job only reads it, list it under `shared` in the job file. If it "
		"writes there, use a path in the working folder, and `outputs`.");
}

char *boundary_inside(const struct boundary *boundary, const char *path)
{
	return alloc_printf("%s%s",
			    boundary->plan->container.runtime ? CONTAINER_WORK : boundary->copy,
			    path + strlen(boundary->folder));
}

void boundary_link(const struct boundary *boundary, const char *path)
{
	if (!boundary->folder || boundary_holds(boundary, path))
		return;

	AUTO_FREE char *place = alloc_printf("%s%s", boundary->mirror, path),
		       *folder = file_folder_of(place), *reached = paths_resolve(folder, "/");
	DIR *entries = text_path_is_within(boundary->folder, path) ? opendir(path) : NULL;

	/* Below a link that was made earlier, this would write into the user's own folder. */
	if (!entries && text_path_is_within(reached, boundary->mirror) &&
	    file_make_folders(folder) && !access(path, F_OK))
		(void)!symlink(path, place);
	for (const struct dirent *entry; entries && (entry = readdir(entries));) {
		AUTO_FREE char *inner = alloc_printf("%s/%s", path[1] ? path : "", entry->d_name);

		if (!text_is_in(entry->d_name, NAME_LIST(".", "..")))
			boundary_link(boundary, inner);
	}
	if (entries)
		closedir(entries);
}

/* A known path may have spaces in it. */
static size_t word_length(const struct boundary *boundary, const char *text)
{
	const char *own = boundary->folder ?: boundary->plan->request.job->base;
	size_t known = text_starts_with(text, own) ? strlen(own) : 0;

	words_each (shared, &boundary->shared)
		if (text_starts_with(text, shared) && strlen(shared) > known)
			known = strlen(shared);
	return known + strcspn(text + known, PATH_ENDS);
}

/* A word without spaces may be unquoted, so spaces in its replacement are escaped. */
static void put_path(const char *path, const char *word, bool is_alone, FILE *stream)
{
	for (; *path; path++)
		fprintf(stream, "%s%c", *path == ' ' && !is_alone && !strchr(word, ' ') ? "\\" : "",
			*path);
	fputs(word[strlen(word) - 1] == '/' ? "/" : "", stream);
}

static bool put_word(const struct boundary *boundary, const char *word, bool is_alone,
		     const char *origin, FILE *stream)
{
	AUTO_FREE char *path = paths_in_word(word);
	bool is_absolute = path && *path == '/';
	AUTO_FREE char *target = is_absolute || (path && origin && boundary->folder)
					 ? paths_resolve(path, boundary->folder)
					 : NULL;
	AUTO_FREE char *inside = is_absolute && boundary_holds(boundary, target) &&
						 !boundary_shares(boundary, target)
					 ? boundary_inside(boundary, target)
					 : NULL;

	if (inside)
		put_path(inside, word, is_alone, stream);
	else
		fputs(word, stream);
	if (!target || !origin)
		return true;
	if (is_absolute)
		return boundary_allows(boundary, target, origin);
	/* A relative path stays in the mirror, so only what the job may read there matters. */
	if (text_path_is_within(boundary->folder, target))
		return true;
	if (!access(target, F_OK) && !boundary_allows(boundary, target, origin))
		return false;
	boundary_link(boundary, target);
	return true;
}

char *boundary_redirect(const struct boundary *boundary, const char *text, const char *origin)
{
	AUTO_FREE char *changed = NULL;
	size_t size;
	FILE *stream = alloc_checked(open_memstream(&changed, &size));
	const char *whole = text;
	bool is_allowed = true;

	while (*text && is_allowed) {
		size_t length = word_length(boundary, text), gap = strspn(text + length, PATH_ENDS);
		/* Comments are skipped, but the path after #! is checked. */
		size_t skipped = text_starts_with(text, "#!") ? strlen("#!")
				 : *text == '#' && (text == whole || text[-1] == '\n')
					 ? strcspn(text, "\n")
					 : 0;
		AUTO_FREE char *word = alloc_copy(text, skipped ?: length);

		is_allowed = put_word(boundary, word, !strcmp(word, whole), origin, stream);
		fwrite(text + length, 1, skipped ? 0 : gap, stream);
		text += skipped ?: length + gap;
	}
	fclose(stream);
	return is_allowed ? TAKE(changed) : NULL;
}
