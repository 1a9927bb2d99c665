#include "base/permissions.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"

/* The source's group permissions must not go to a different group. */
static mode_t mode_for_group(const struct permissions *permissions, gid_t group)
{
	mode_t others = permissions->mode & S_IRWXO;

	return group == permissions->group ? permissions->mode : others << 3 | others;
}

void permissions_add_source(struct permissions *permissions, const char *path)
{
	struct stat status = {0};
	mode_t mode = !stat(path, &status) && S_ISREG(status.st_mode) ? status.st_mode & 066 : 0;

	if (permissions->has_source)
		mode &= mode_for_group(permissions, status.st_gid);
	*permissions = (struct permissions){true, mode, status.st_gid};
}

static mode_t current_umask(void)
{
	mode_t mask = umask(077);

	umask(mask);
	return mask;
}

FILE *permissions_create_file(const struct permissions *permissions, const char *path,
			      bool must_be_new)
{
	bool is_new = access(path, F_OK);
	AUTO_CLOSE int file =
		open(path, O_WRONLY | O_CREAT | O_CLOEXEC | (must_be_new ? O_EXCL : 0),
		     0600 | mode_for_group(permissions, -1));
	struct stat status;

	if (file < 0 || fstat(file, &status))
		return NULL;
	if (S_ISREG(status.st_mode)) {
		mode_t allowed = S_IRWXU | mode_for_group(permissions, status.st_gid);
		mode_t mode = (is_new ? 0666 & ~current_umask() : status.st_mode) & allowed;

		/*
		 * A failure is ignored: some file systems have no modes, and the file may be
		 * another user's.
		 */
		if (permissions->mode != PERMISSIONS_DEFAULT.mode &&
		    mode != (status.st_mode & ALLPERMS) && fchmod(file, mode) && !is_new &&
		    status.st_uid != geteuid() && status.st_mode & 044 & ~allowed)
			return NULL;
		if (ftruncate(file, 0))
			return NULL;
	}
	return fdopen(fcntl(file, F_DUPFD_CLOEXEC, 0), "w");
}
