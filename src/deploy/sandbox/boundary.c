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
	free(boundary->work_dir);
	free(boundary->sandbox_root);
	free(boundary->work_copy);
	words_free(&boundary->used_in_place);
}

/* Sharing a parent of the working folder does not share the working folder itself. */
bool boundary_is_used_in_place(const struct boundary *boundary, const char *path)
{
	words_each (shared, &boundary->used_in_place)
		if (text_path_is_within(path, shared) &&
		    boundary_is_in_work_dir(boundary, path) ==
			    boundary_is_in_work_dir(boundary, shared))
			return true;
	return false;
}

bool boundary_is_in_work_dir(const struct boundary *boundary, const char *path)
{
	return boundary->work_dir && text_path_is_within(path, boundary->work_dir);
}

bool boundary_check_path(const struct boundary *boundary, const char *path, const char *named_by)
{
	if (boundary_is_in_work_dir(boundary, path) || boundary_is_used_in_place(boundary, path) ||
	    !paths_is_user_data(path) ||
	    (boundary->plan->container.runtime && text_path_is_within(path, CONTAINER_WORK)))
		return true;
	error_set(boundary->error, "%s leads to '%s', which a %s could change", named_by, path,
		  boundary->purpose);
	return error_remedy(
		boundary->error,
		"If the job only reads it, list it under `shared` in the job file. If it "
		"writes there, use a path in the working folder, and `outputs`.");
}

char *boundary_path_in_copy(const struct boundary *boundary, const char *path)
{
	return alloc_printf(
		"%s%s", boundary->plan->container.runtime ? CONTAINER_WORK : boundary->work_copy,
		path + strlen(boundary->work_dir));
}

static bool is_ancestor_of_work_dir(const struct boundary *boundary, const char *path)
{
	return text_path_is_within(boundary->work_dir, path);
}

static void make_symlink(const struct boundary *boundary, const char *path)
{
	AUTO_FREE char *link_path = alloc_printf("%s%s", boundary->sandbox_root, path),
		       *link_dir = file_folder_of(link_path),
		       *real_link_dir = paths_resolve(link_dir, "/");

	/* Skip a path below an earlier link, or the new link would land in the user's own folder.
	 */
	if (text_path_is_within(real_link_dir, boundary->sandbox_root) &&
	    file_make_folders(link_dir) && !access(path, F_OK))
		(void)!symlink(path, link_path);
}

void boundary_make_symlinks(const struct boundary *boundary, const char *path)
{
	if (!boundary->work_dir || boundary_is_in_work_dir(boundary, path))
		return;

	DIR *entries = is_ancestor_of_work_dir(boundary, path) ? opendir(path) : NULL;

	if (!entries) {
		make_symlink(boundary, path);
		return;
	}
	/* An ancestor holds the copy and so cannot be a link. Link each of its entries instead. */
	for (const struct dirent *entry; (entry = readdir(entries));) {
		AUTO_FREE char *inner = alloc_printf("%s/%s", path[1] ? path : "", entry->d_name);

		if (!text_is_in(entry->d_name, NAME_LIST(".", "..")))
			boundary_make_symlinks(boundary, inner);
	}
	closedir(entries);
}

/* The working folder and the `shared` paths count as one word even if they contain spaces. */
static size_t word_length(const struct boundary *boundary, const char *text)
{
	const char *own = boundary->work_dir ?: boundary->plan->request.job->base;
	size_t known = text_starts_with(text, own) ? strlen(own) : 0;

	words_each (shared, &boundary->used_in_place)
		if (text_starts_with(text, shared) && strlen(shared) > known)
			known = strlen(shared);
	return known + strcspn(text + known, PATH_ENDS);
}

/* The length of what comes before the next word: separators, comment lines, and the #! itself. */
static size_t gap_length(const char *text, const char *position)
{
	const char *end = position;

	for (;;) {
		end += strspn(end, PATH_ENDS);
		if (text_starts_with(end, "#!"))
			end += strlen("#!");
		else if (*end == '#' && (end == text || end[-1] == '\n'))
			end += strcspn(end, "\n");
		else
			return end - position;
	}
}

static void write_word(const struct boundary *boundary, const char *word, bool is_whole_text,
		       FILE *stream)
{
	AUTO_FREE char *path = paths_in_word(word);
	AUTO_FREE char *target = path && *path == '/' ? paths_resolve(path, "/") : NULL;

	if (!target || !boundary_is_in_work_dir(boundary, target) ||
	    boundary_is_used_in_place(boundary, target)) {
		fputs(word, stream);
		return;
	}

	AUTO_FREE char *copy = boundary_path_in_copy(boundary, target);
	/* A word with spaces must be in quotes already, and a whole argument needs none. */
	bool escapes_spaces = !is_whole_text && !strchr(word, ' ');

	for (const char *letter = copy; *letter; letter++)
		fprintf(stream, "%s%c", *letter == ' ' && escapes_spaces ? "\\" : "", *letter);
	fputs(word[strlen(word) - 1] == '/' ? "/" : "", stream);
}

char *boundary_rewrite(const struct boundary *boundary, const char *text)
{
	char *rewritten;
	size_t size;
	FILE *stream = alloc_checked(open_memstream(&rewritten, &size));

	for (const char *rest = text; *rest;) {
		size_t gap = gap_length(text, rest);
		AUTO_FREE char *word = alloc_copy(rest + gap, word_length(boundary, rest + gap));

		fwrite(rest, 1, gap, stream);
		write_word(boundary, word, !strcmp(word, text), stream);
		rest += gap + strlen(word);
	}
	fclose(stream);
	return rewritten;
}

static bool check_and_link_word(const struct boundary *boundary, const char *word,
				const char *named_by)
{
	AUTO_FREE char *path = paths_in_word(word);

	if (!path || (*path != '/' && !boundary->work_dir))
		return true;

	AUTO_FREE char *target = paths_resolve(path, boundary->work_dir);

	if (*path == '/')
		return boundary_check_path(boundary, target, named_by);
	/* A relative path stays in the sandbox, so it needs a check only if it gets a link. */
	if (is_ancestor_of_work_dir(boundary, target))
		return true;
	if (!access(target, F_OK) && !boundary_check_path(boundary, target, named_by))
		return false;
	boundary_make_symlinks(boundary, target);
	return true;
}

bool boundary_check_and_link(const struct boundary *boundary, const char *text,
			     const char *named_by)
{
	for (const char *rest = text; *rest;) {
		size_t gap = gap_length(text, rest);
		AUTO_FREE char *word = alloc_copy(rest + gap, word_length(boundary, rest + gap));

		if (!check_and_link_word(boundary, word, named_by))
			return false;
		rest += gap + strlen(word);
	}
	return true;
}
