#include "capture/once.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/log.h"

static bool is_empty(const char *path, struct stat *status)
{
	return !stat(path, status) && S_ISREG(status->st_mode) && !status->st_size;
}

static bool is_still_there(const struct once *once)
{
	struct stat named, held;

	return is_empty(once->path, &named) && !fstat(once->file, &held) &&
	       named.st_ino == held.st_ino;
}

static bool take(struct once *once)
{
	once->file = open(once->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	once->is_made = once->file >= 0;
	if (!once->is_made && errno != EEXIST)
		log_warning("the job is not recorded: cannot write '%s': %m", once->path);
	if (!once->is_made && is_empty(once->path, &(struct stat){0}))
		once->file = open(once->path, O_WRONLY | O_CLOEXEC | O_NONBLOCK);
	if (once->file < 0)
		return false;
	/* Where the file system has no locks, the one that made the file has won. */
	if (flock(once->file, LOCK_EX | LOCK_NB))
		return errno != EWOULDBLOCK && once->is_made;
	return is_still_there(once);
}

bool once_claim(struct once *once, const char *path, const struct user *owner)
{
	*once = (struct once){.path = path, .owner = owner};
	user_enter(owner);

	bool has_won = take(once);

	user_leave(owner);
	if (!has_won) {
		close_descriptor(&once->file);
		*once = (struct once){0};
	}
	return has_won;
}

void once_release(struct once *once)
{
	if (!once->path)
		return;
	user_enter(once->owner);
	if (once->is_made && is_still_there(once))
		unlink(once->path);
	user_leave(once->owner);
	close(once->file);
	*once = (struct once){0};
}
