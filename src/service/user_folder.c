#include "service/user_folder.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "capture/output.h"
#include "service/shared_folder.h"
#include "store/layout.h"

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

static char *claim_in_store(const char *store, const struct batch_job *batch)
{
	AUTO_FREE char *user = layout_user_name(geteuid()), *folder = claim_in(store, user);

	return layout_claim(store, folder, batch->job_id, batch->array_id);
}

char *user_folder_claim(const char *pattern, const struct batch_job *batch)
{
	AUTO_FREE char *start = alloc_copy(pattern, shared_folder_length(pattern));
	AUTO_FREE char *whole = output_folder(pattern, batch->job_id);
	struct stat status;

	if (*pattern != '/')
		return TAKE(whole);
	if (shared_folder_is_whole(pattern) && layout_job_number(batch->job_id) >= 0 &&
	    !stat(start, &status) && layout_is_shared(&status))
		return claim_in_store(start, batch);

	char *folder = alloc_string(start), *rest = whole + strlen(start);

	if (*rest)
		file_make_folders(folder);
	for (const char *name; (name = strsep(&rest, "/"));) {
		AUTO_FREE char *parent = *name ? folder : NULL;

		folder = parent ? claim_in(parent, name) : folder;
	}
	return folder;
}
