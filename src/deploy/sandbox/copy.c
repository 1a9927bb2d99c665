#include "deploy/sandbox/copy.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <limits.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "deploy/scan/paths.h"

#define MOST_BYTES (2 * GIB)
#define MOST_FILES 100000

struct copy_walk {
	const struct boundary *boundary;
	FTS *tree;
	double bytes, files;
	char *largest; /* the top-level entry that uses most of the limits */
	double largest_share, share_before;
};

static bool each_entry(struct copy_walk *walk, const char *path,
		       bool (*visit)(struct copy_walk *walk, FTSENT *entry))
{
	bool is_safe = true;

	walk->tree = alloc_checked(fts_open((char *[]){(char *)path, NULL},
					    FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL));
	for (FTSENT *entry; is_safe && (entry = fts_read(walk->tree));) {
		const char *image = walk->boundary->plan->container.image;

		if (!strcmp(entry->fts_name, "whorl-runs") || !strcmp(entry->fts_path, image ?: ""))
			fts_set(walk->tree, entry, FTS_SKIP);
		else if (entry->fts_info != FTS_DP)
			is_safe = visit(walk, entry);
	}
	fts_close(walk->tree);
	free(TAKE(walk->largest));
	return is_safe;
}

/* A dangling link counts too, since writing to it creates its target. */
static char *target_of(const FTSENT *link, char text[PATH_MAX])
{
	AUTO_FREE char *folder = file_folder_of(link->fts_path);
	ssize_t length = readlink(link->fts_path, text, PATH_MAX - 1);

	text[length > 0 ? length : 0] = '\0';
	return paths_resolve(text, folder);
}

static bool check_link(struct copy_walk *walk, FTSENT *entry)
{
	const struct boundary *boundary = walk->boundary;
	const FTSENT *top = entry;
	char text[PATH_MAX];

	if (boundary_is_used_in_place(boundary, entry->fts_path))
		return !fts_set(walk->tree, entry, FTS_SKIP);
	if (entry->fts_info != FTS_SL)
		return true;
	while (top->fts_level > 0)
		top = top->fts_parent;

	AUTO_FREE char *target = target_of(entry, text),
		       *root = alloc_copy(entry->fts_path, top->fts_pathlen),
		       *named_by = alloc_printf("the link '%s'", entry->fts_path);

	return (*text != '/' && text_path_is_within(target, root)) ||
	       boundary_check_path(boundary, target, named_by);
}

bool copy_check_links(const struct boundary *boundary, const char *path)
{
	return each_entry(&(struct copy_walk){.boundary = boundary}, path, check_link);
}

/* What the user cannot write needs no copy. */
static bool is_left_in_place(const struct boundary *boundary, const FTSENT *entry)
{
	return boundary_is_used_in_place(boundary, entry->fts_path) ||
	       (entry->fts_info == FTS_F && entry->fts_statp->st_size > MIB &&
		access(entry->fts_path, W_OK));
}

static double share_of_limits(const struct copy_walk *walk)
{
	return walk->bytes / MOST_BYTES + walk->files / MOST_FILES;
}

static void note_largest(struct copy_walk *walk, const FTSENT *entry)
{
	if (share_of_limits(walk) - walk->share_before <= walk->largest_share)
		return;
	while (entry->fts_level > 1)
		entry = entry->fts_parent;
	walk->largest_share = share_of_limits(walk) - walk->share_before;
	free(walk->largest);
	walk->largest = alloc_string(entry->fts_name);
}

static bool measure(struct copy_walk *walk, FTSENT *entry)
{
	const struct boundary *boundary = walk->boundary;

	if (entry->fts_level && is_left_in_place(boundary, entry))
		return !fts_set(walk->tree, entry, FTS_SKIP);
	if (entry->fts_level == 1)
		walk->share_before = share_of_limits(walk);
	walk->bytes += entry->fts_info == FTS_F ? entry->fts_statp->st_size : 0;
	walk->files++;
	note_largest(walk, entry);
	if (walk->files <= MOST_FILES && walk->bytes <= MOST_BYTES)
		return check_link(walk, entry);
	error_set(boundary->error,
		  "a %s works in a copy of '%s', which has over 2 GiB or 100,000 files; the "
		  "largest part is "
		  "'%s'",
		  boundary->purpose, boundary->work_dir, walk->largest);
	return error_remedy(boundary->error,
			    "List under `shared` the large files and folders that the job does not "
			    "write, or list what it needs under `inputs`.");
}

/* Tries copy_file_range, which can make a reflink. Across file systems, sendfile does the work. */
static bool copy_bytes(int from, int to)
{
	ssize_t moved;

	while (copy_file_range(from, NULL, to, NULL, INT_MAX, 0) > 0)
		continue;
	while ((moved = sendfile(to, from, NULL, INT_MAX)) > 0)
		continue;
	return !moved;
}

static bool copy_file(const struct boundary *boundary, const FTSENT *entry, const char *destination)
{
	AUTO_CLOSE int from = open(entry->fts_path, O_RDONLY | O_CLOEXEC);
	AUTO_FREE char *text = file_read_text(entry->fts_path, LARGEST_TEXT_BYTES);
	const struct stat *status = entry->fts_statp;

	/* The job could not read such a file either. */
	if (from < 0)
		return errno == EACCES || errno == ENOENT;

	AUTO_CLOSE int to = open(destination, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
				 status->st_mode & ACCESSPERMS);
	AUTO_FREE char *changed = text && strstr(text, basename(boundary->work_dir))
					  ? boundary_rewrite(boundary, text)
					  : NULL;

	return to >= 0 && (changed ? dprintf(to, "%s", changed) >= 0 : copy_bytes(from, to)) &&
	       !futimens(to, (struct timespec[]){status->st_atim, status->st_mtim});
}

static bool copy_link(const struct boundary *boundary, const FTSENT *entry, const char *destination)
{
	char text[PATH_MAX];
	AUTO_FREE char *target = target_of(entry, text);
	AUTO_FREE char *inside = boundary_is_in_work_dir(boundary, target)
					 ? boundary_path_in_copy(boundary, target)
					 : NULL;

	return !symlink(inside ?: target, destination);
}

static bool copy_entry(struct copy_walk *walk, FTSENT *entry)
{
	const struct boundary *boundary = walk->boundary;
	AUTO_FREE char *destination = alloc_printf("%s%s", boundary->sandbox_root, entry->fts_path);
	bool stays = entry->fts_level && is_left_in_place(boundary, entry), is_done = true;

	/* A container sees only the working folder, so it gets hard links instead. */
	if (stays && !boundary->plan->container.runtime)
		is_done = !symlink(entry->fts_path, destination) &&
			  !fts_set(walk->tree, entry, FTS_SKIP);
	else if (entry->fts_info == FTS_D)
		is_done = file_make_folders(destination);
	else if (entry->fts_info == FTS_F)
		is_done = (stays && !link(entry->fts_path, destination)) ||
			  copy_file(boundary, entry, destination);
	else if (entry->fts_info == FTS_SL)
		is_done = copy_link(boundary, entry, destination);
	else if (entry->fts_info == FTS_DEFAULT && S_ISFIFO(entry->fts_statp->st_mode))
		is_done = !mkfifo(destination, entry->fts_statp->st_mode & ACCESSPERMS);
	if (is_done)
		return true;
	error_system(boundary->error, "cannot copy '%s' for a %s", entry->fts_path,
		     boundary->purpose);
	return error_remedy(boundary->error, "Free some space, or list it under `shared`.");
}

bool copy_folder(const struct boundary *boundary)
{
	return each_entry(&(struct copy_walk){.boundary = boundary}, boundary->work_dir, measure) &&
	       each_entry(&(struct copy_walk){.boundary = boundary}, boundary->work_dir,
			  copy_entry);
}
