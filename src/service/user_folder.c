#include "service/user_folder.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "capture/output.h"
#include "service/shared_folder.h"

/*
 * A folder's owner can remove its contents, and in a world-writable parent anyone may have created
 * it.
 */
static bool is_anothers(const char *parent, const char *path)
{
	struct stat above, status;

	return !stat(parent, &above) && above.st_mode & (S_IWGRP | S_IWOTH) &&
	       !lstat(path, &status) && status.st_uid && status.st_uid != geteuid() &&
	       status.st_uid != above.st_uid;
}

/* Every node of a job must choose the same name. */
static char *claim_in(const char *parent, const char *name)
{
	char *path = alloc_printf("%s/%s", parent, name);

	while (mkdir(path, 0700) && is_anothers(*parent ? parent : "/", path)) {
		AUTO_FREE char *taken = path;

		path = alloc_printf("%s.%u", taken, geteuid());
	}
	return path;
}

char *user_folder_claim(const char *pattern, const char *job_id)
{
	AUTO_FREE char *start = alloc_copy(pattern, shared_folder_length(pattern));
	AUTO_FREE char *whole = output_folder(pattern, job_id);

	if (*pattern != '/')
		return TAKE(whole);

	char *folder = alloc_string(start), *rest = whole + strlen(start);

	if (*rest)
		file_make_folders(folder);
	for (const char *name; (name = strsep(&rest, "/"));) {
		AUTO_FREE char *parent = *name ? folder : NULL;

		folder = parent ? claim_in(parent, name) : folder;
	}
	return folder;
}
