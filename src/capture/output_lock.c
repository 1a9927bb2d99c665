#include "capture/output_lock.h"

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

static bool is_still_there(const struct output_lock *lock)
{
	struct stat named, held;

	return is_empty(lock->path, &named) && !fstat(lock->file, &held) &&
	       named.st_ino == held.st_ino;
}

static bool take(struct output_lock *lock)
{
	lock->file = open(lock->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	lock->is_made = lock->file >= 0;
	if (!lock->is_made && errno != EEXIST)
		log_warning("the job is not recorded: cannot write '%s': %m", lock->path);
	if (!lock->is_made && is_empty(lock->path, &(struct stat){0}))
		lock->file = open(lock->path, O_WRONLY | O_CLOEXEC | O_NONBLOCK);
	if (lock->file < 0)
		return false;
	/* Where the file system has no locks, the one that made the file has won. */
	if (flock(lock->file, LOCK_EX | LOCK_NB))
		return errno != EWOULDBLOCK && lock->is_made;
	return is_still_there(lock);
}

bool output_lock_acquire(struct output_lock *lock, const char *path, const struct user *owner)
{
	*lock = (struct output_lock){.path = path, .owner = owner};
	user_enter(owner);

	bool has_won = take(lock);

	user_leave(owner);
	if (!has_won) {
		close_descriptor(&lock->file);
		*lock = (struct output_lock){0};
	}
	return has_won;
}

void output_lock_release(struct output_lock *lock)
{
	if (!lock->path)
		return;
	user_enter(lock->owner);
	if (lock->is_made && is_still_there(lock))
		unlink(lock->path);
	user_leave(lock->owner);
	close(lock->file);
	*lock = (struct output_lock){0};
}
