#include "service/shared_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "store/layout.h"

/* systemd-tmpfiles removes an empty folder, and never a file that has the sticky bit. */
#define KEEPER "keep"

size_t shared_folder_length(const char *pattern)
{
	size_t length = 0, end = 0;

	for (; pattern[end]; end++) {
		if (pattern[end] == '%' && (pattern[end + 1] == 'u' || pattern[end + 1] == 'j'))
			return length;
		if (pattern[end] != '/' && (pattern[end + 1] == '/' || !pattern[end + 1]))
			length = end + 1;
	}
	return length;
}

bool shared_folder_is_whole(const char *pattern)
{
	return !strstr(pattern, "%u") && !strstr(pattern, "%j");
}

/* Users may add their marks to a bucket, but not list it. It is safe to run on many nodes at once.
 */
static void make_owners(const char *store)
{
	int flags = O_PATH | O_DIRECTORY | O_CLOEXEC, top = open(store, flags), owners = -1;
	struct stat status;
	char name[32];

	snprintf(name, sizeof(name), LAYOUT_OWNERS "/%02d/" KEEPER, LAYOUT_OWNER_BUCKETS - 1);
	if (top >= 0 && !fstat(top, &status) && layout_is_shared(&status) &&
	    fstatat(top, name, &status, AT_SYMLINK_NOFOLLOW)) {
		mkdirat(top, LAYOUT_OWNERS, 0711);
		owners = openat(top, LAYOUT_OWNERS, flags | O_NOFOLLOW);
	}

	bool is_sound = owners >= 0 && !fstat(owners, &status) && layout_is_of_service(&status);

	for (int i = 0; is_sound && i < LAYOUT_OWNER_BUCKETS; i++) {
		snprintf(name, sizeof(name), "%02d", i);
		mkdirat(owners, name, 01733);
		snprintf(name, sizeof(name), "%02d/" KEEPER, i);

		int keeper = openat(owners, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 01400);

		if (keeper >= 0)
			close(keeper);
	}
	if (owners >= 0)
		close(owners);
	if (top >= 0)
		close(top);
}

bool shared_folder_make(const char *pattern)
{
	size_t length = shared_folder_length(pattern);
	char path[PATH_MAX];
	struct stat status;
	bool is_made = length < sizeof(path);
	/* With the mode given at once, nobody finds the folder closed to them. */
	mode_t mask = umask(0);

	errno = ENAMETOOLONG;
	for (size_t end = 1; is_made && end <= length; end++) {
		if (end < length && pattern[end] != '/')
			continue;
		snprintf(path, sizeof(path), "%.*s", (int)end, pattern);
		is_made = !stat(path, &status) || !mkdir(path, end == length ? 01777 : 0755) ||
			  errno == EEXIST;
	}
	if (is_made && shared_folder_is_whole(pattern))
		make_owners(pattern);
	umask(mask);
	return is_made;
}
