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

/* Another user can put a pipe beside a profile, or a journal whose rollback would rewrite it. */
static bool is_of_database_owner(const char *journal)
{
	AUTO_FREE char *path = alloc_copy(journal, (strrchr(journal, '-') ?: journal) - journal);
	struct stat own, database;

	return !lstat(journal, &own) && S_ISREG(own.st_mode) && !stat(path, &database) &&
	       (!own.st_uid || own.st_uid == database.st_uid);
}

static int find_journal(sqlite3_vfs *self, const char *name, int flags, int *exists)
{
	int status = usual->xAccess(self, name, flags, exists);

	if (status == SQLITE_OK && flags == SQLITE_ACCESS_EXISTS && *exists)
		*exists = is_of_database_owner(name);
	return status;
}

/* A journal can name any file as its super-journal, which SQLite removes after the rollback. */
static int open_file(sqlite3_vfs *self, const char *name, sqlite3_file *file, int flags,
		     int *granted)
{
	file->pMethods = NULL;
	return flags & SQLITE_OPEN_MASTER_JOURNAL ? SQLITE_CANTOPEN
						  : usual->xOpen(self, name, file, flags, granted);
}

static void register_vfs(void)
{
	usual = alloc_checked(sqlite3_vfs_find(NULL));
	vfs = *usual;
	vfs.zName = "direct-paths";
	vfs.xFullPathname = full_path;
	vfs.xAccess = find_journal;
	vfs.xOpen = open_file;
	sqlite3_vfs_register(&vfs, false);
}

const char *direct_paths_vfs(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, register_vfs);
	return vfs.zName;
}
