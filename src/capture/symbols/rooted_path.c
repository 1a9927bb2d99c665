#include "capture/symbols/rooted_path.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"

#define MAX_LINKS 40
#define MAX_DEPTH 64

/* What has been passed on the way down from the root, which is the first and is borrowed. */
struct path_walk {
	int steps[MAX_DEPTH];
	int depth, links;
};

static void climb_to(struct path_walk *walk, int depth)
{
	while (walk->depth > depth && walk->depth > 0)
		close(walk->steps[walk->depth--]);
}

static bool follow_path(struct path_walk *walk, const char *path);

static bool follow_link(struct path_walk *walk, int link)
{
	AUTO_FREE char *target = alloc_zeroed(PATH_MAX, 1);

	return ++walk->links <= MAX_LINKS && readlinkat(link, "", target, PATH_MAX - 1) > 0 &&
	       follow_path(walk, target);
}

static bool follow_name(struct path_walk *walk, const char *name)
{
	if (!strcmp(name, ".."))
		climb_to(walk, walk->depth - 1);
	if (!*name || !strcmp(name, ".") || !strcmp(name, ".."))
		return true;

	int next = openat(walk->steps[walk->depth], name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	struct stat status;
	bool is_found = next >= 0 && !fstat(next, &status) && walk->depth < MAX_DEPTH - 1;

	if (is_found && !S_ISLNK(status.st_mode)) {
		walk->steps[++walk->depth] = next;
		return true;
	}
	is_found = is_found && follow_link(walk, next);
	close_descriptor(&next);
	return is_found;
}

static bool follow_path(struct path_walk *walk, const char *path)
{
	AUTO_FREE char *names = alloc_string(path);

	if (*path == '/')
		climb_to(walk, 0);
	for (char *rest = names, *name; (name = strsep(&rest, "/"));)
		if (!follow_name(walk, name))
			return false;
	return true;
}

int rooted_path_find(int root, const char *path)
{
	struct path_walk walk = {.steps = {root}};
	int found =
		follow_path(&walk, path) ? fcntl(walk.steps[walk.depth], F_DUPFD_CLOEXEC, 0) : -1;

	climb_to(&walk, 0);
	return found;
}

static int reopen_if_regular(int found)
{
	AUTO_FREE char *link = alloc_printf("/proc/self/fd/%d", found);
	struct stat status;

	return found >= 0 && !fstat(found, &status) && S_ISREG(status.st_mode)
		       ? file_open_regular(link, 0)
		       : -1;
}

int rooted_path_open(int root, const char *path)
{
	AUTO_CLOSE int found = rooted_path_find(root, path);

	return reopen_if_regular(found);
}

int rooted_path_open_name(int folder, const char *name)
{
	AUTO_CLOSE int found = openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);

	return reopen_if_regular(found);
}
