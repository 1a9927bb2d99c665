#include "model/direct_paths.h"

#include <pthread.h>
#include <sqlite3.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"

static sqlite3_vfs vfs, *usual;

/* The journal lies beside the file itself, however its folder is spelt. */
static int full_path(sqlite3_vfs *self, const char *name, int size, char *full)
{
	struct stat status;

	(void)self;
	if (strlen(name) >= (size_t)size || lstat(name, &status) || S_ISLNK(status.st_mode))
		return usual->xFullPathname(usual, name, size, full);
	sqlite3_snprintf(size, full, "%s", name);
	return SQLITE_OK;
}

static void register_vfs(void)
{
	usual = alloc_checked(sqlite3_vfs_find(NULL));
	vfs = *usual;
	vfs.zName = "direct-paths";
	vfs.xFullPathname = full_path;
	sqlite3_vfs_register(&vfs, false);
}

const char *direct_paths_vfs(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, register_vfs);
	return vfs.zName;
}
