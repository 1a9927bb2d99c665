#include "base/scratch.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/log.h"

#define LEFT_FREE_BYTES (512 << 20)
#define CHECK_EVERY_BYTES (4 << 20)

bool scratch_is_in_memory(const char *path)
{
	struct statfs system;

	return !statfs(path, &system) &&
	       (system.f_type == TMPFS_MAGIC || system.f_type == RAMFS_MAGIC);
}

static bool has_room(int file)
{
	struct statfs system;

	return !fstatfs(file, &system) && system.f_bavail * system.f_bsize >= LEFT_FREE_BYTES;
}

static void open_file(struct scratch *scratch)
{
	const char *places[] = {getenv("WHORL_SPOOL"), "/var/tmp", "/tmp"};

	for (size_t i = 0; i < COUNT_OF(places) && !scratch->is_open; i++) {
		if (!places[i] || scratch_is_in_memory(places[i]))
			continue;
		scratch->file = open(places[i], O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
		scratch->is_open = has_room(scratch->file);
		if (!scratch->is_open)
			close_descriptor(&scratch->file);
	}
	scratch->has_failed = !scratch->is_open;
}

bool scratch_write(struct scratch *scratch, const void *bytes, size_t size, off_t offset)
{
	if (!scratch->is_open && !scratch->has_failed)
		open_file(scratch);
	scratch->has_failed = scratch->has_failed ||
			      (offset % CHECK_EVERY_BYTES + size >= CHECK_EVERY_BYTES &&
			       !has_room(scratch->file)) ||
			      pwrite(scratch->file, bytes, size, offset) != (ssize_t)size;
	return !scratch->has_failed;
}

void scratch_read(const struct scratch *scratch, void *bytes, size_t size, off_t offset)
{
	if (pread(scratch->file, bytes, size, offset) == (ssize_t)size)
		return;
	log_warning("cannot read back the data that the recorder moved to a temporary file: %m");
	alloc_fail();
}

void scratch_discard(const struct scratch *scratch, size_t size, off_t offset)
{
	fallocate(scratch->file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset, size);
}

void scratch_close(struct scratch *scratch)
{
	if (scratch->is_open)
		close(scratch->file);
	*scratch = (struct scratch){0};
}
