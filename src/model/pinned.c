#include "model/pinned.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"

#define SECTOR_BYTES 4096

struct pinned_file {
	sqlite3_file base;
	int descriptor;
	bool is_read_only;
};

static sqlite3_vfs vfs, *usual;

static int descriptor_of(sqlite3_file *file)
{
	return ((struct pinned_file *)file)->descriptor;
}

static int close_file(sqlite3_file *file)
{
	(void)file;
	return SQLITE_OK;
}

static int read_bytes(sqlite3_file *file, void *bytes, int size, sqlite3_int64 offset)
{
	ssize_t got = pread(descriptor_of(file), bytes, size, offset);

	if (got < 0)
		return SQLITE_IOERR_READ;
	memset((char *)bytes + got, 0, size - got);
	return got == size ? SQLITE_OK : SQLITE_IOERR_SHORT_READ;
}

static int write_bytes(sqlite3_file *file, const void *bytes, int size, sqlite3_int64 offset)
{
	return pwrite(descriptor_of(file), bytes, size, offset) == size ? SQLITE_OK
									: SQLITE_IOERR_WRITE;
}

static int truncate_file(sqlite3_file *file, sqlite3_int64 size)
{
	return ftruncate(descriptor_of(file), size) ? SQLITE_IOERR_TRUNCATE : SQLITE_OK;
}

/* For syncing, locking and unlocking. */
static int do_nothing(sqlite3_file *file, int how)
{
	(void)file, (void)how;
	return SQLITE_OK;
}

static int measure(sqlite3_file *file, sqlite3_int64 *size)
{
	struct stat status;

	if (fstat(descriptor_of(file), &status))
		return SQLITE_IOERR_FSTAT;
	*size = status.st_size;
	return SQLITE_OK;
}

static int check_lock(sqlite3_file *file, int *is_locked)
{
	(void)file;
	*is_locked = false;
	return SQLITE_OK;
}

static int control(sqlite3_file *file, int operation, void *argument)
{
	(void)file, (void)operation, (void)argument;
	return SQLITE_NOTFOUND;
}

static int sector_size(sqlite3_file *file)
{
	(void)file;
	return SECTOR_BYTES;
}

static int characteristics(sqlite3_file *file)
{
	return ((struct pinned_file *)file)->is_read_only ? SQLITE_IOCAP_IMMUTABLE : 0;
}

static int open_file(sqlite3_vfs *self, const char *name, sqlite3_file *file, int flags,
		     int *granted)
{
	static const sqlite3_io_methods methods = {
		.iVersion = 1,
		.xClose = close_file,
		.xRead = read_bytes,
		.xWrite = write_bytes,
		.xTruncate = truncate_file,
		.xSync = do_nothing,
		.xFileSize = measure,
		.xLock = do_nothing,
		.xUnlock = do_nothing,
		.xCheckReservedLock = check_lock,
		.xFileControl = control,
		.xSectorSize = sector_size,
		.xDeviceCharacteristics = characteristics,
	};

	(void)self;
	/* A temporary file, such as a large sort needs, has no name. */
	if (!name)
		return usual->xOpen(usual, name, file, flags, granted);
	file->pMethods = NULL;
	if (!(flags & SQLITE_OPEN_MAIN_DB) || !text_starts_with(name, PINNED_PREFIX))
		return SQLITE_CANTOPEN;
	*(struct pinned_file *)file =
		(struct pinned_file){{&methods},
				     (int)strtol(name + strlen(PINNED_PREFIX), NULL, 10),
				     flags & SQLITE_OPEN_READONLY};
	if (granted)
		*granted = flags;
	return SQLITE_OK;
}

static int find_nothing(sqlite3_vfs *self, const char *name, int flags, int *exists)
{
	(void)self, (void)name, (void)flags;
	*exists = false;
	return SQLITE_OK;
}

static int keep_path(sqlite3_vfs *self, const char *name, int size, char *full)
{
	(void)self;
	sqlite3_snprintf(size, full, "%s", name);
	return SQLITE_OK;
}

static void register_vfs(void)
{
	usual = alloc_checked(sqlite3_vfs_find(NULL));
	vfs = *usual;
	vfs.zName = "pinned";
	vfs.szOsFile = MAX(usual->szOsFile, (int)sizeof(struct pinned_file));
	vfs.xOpen = open_file;
	vfs.xAccess = find_nothing;
	vfs.xFullPathname = keep_path;
	sqlite3_vfs_register(&vfs, false);
}

const char *pinned_vfs(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, register_vfs);
	return vfs.zName;
}
