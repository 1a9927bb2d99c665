#include "capture/stacks/mapped_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"

/* Enough for the C library, whose callers matter most. */
#define MAX_COPY (16 << 20)
#define COPY_TIMEOUT_NS (2 * SECOND_NS)

static bool become(uid_t user, gid_t group, const char *user_namespace)
{
	if (setgid(group) || setuid(user))
		return false;

	AUTO_CLOSE int inside = open(user_namespace, O_RDONLY | O_CLOEXEC);

	/* This fails when the process has no namespace of its own, and is not needed then. */
	setns(inside, CLONE_NEWUSER);
	return true;
}

static bool copy_file(const char *path, int copy)
{
	int file = file_open_regular(path, 0);
	off_t size = lseek(file, 0, SEEK_END);

	return size > 0 && size <= MAX_COPY && sendfile(copy, file, &(off_t){0}, size) == size;
}

/* The image's FUSE server may be stopped, and the recorder must not block on it. */
static bool succeeds_in_time(pid_t child)
{
	int64_t deadline_ns = clock_now_ns() + COPY_TIMEOUT_NS;
	int status = 1;

	while (!waitpid(child, &status, WNOHANG)) {
		if (clock_now_ns() > deadline_ns) {
			kill(child, SIGKILL);
			return false;
		}
		usleep(1000);
	}
	return status == 0;
}

/*
 * Copies the file as the process's user, since the FUSE server of a SIF image refuses root, even
 * for an open file.
 */
static int copy_as_owner(pid_t pid, const char *path)
{
	AUTO_FREE char *status = file_text("/proc/%d/status", pid);
	AUTO_FREE char *user_namespace = alloc_printf("/proc/%d/ns/user", pid);
	uint64_t user, group;

	if (!file_field(status, "Uid", &user) || !file_field(status, "Gid", &group))
		return -1;

	int copy = memfd_create("whorl", MFD_CLOEXEC);
	pid_t child = fork();

	if (!child)
		_exit(!become(user, group, user_namespace) || !copy_file(path, copy));
	if (child > 0 && succeeds_in_time(child))
		return copy;
	close_descriptor(&copy);
	return -1;
}

int mapped_file_open(pid_t pid, const struct mapping *mapping)
{
	if (*mapping->path != '/')
		return -1;

	AUTO_FREE char *exact =
		alloc_printf("/proc/%d/map_files/%lx-%lx", pid, mapping->start, mapping->end);
	AUTO_FREE char *inside = alloc_printf("/proc/%d/root%s", pid, mapping->path);
	int file = file_open_regular(exact, 0);

	if (file < 0 && errno == EACCES)
		file = copy_as_owner(pid, inside);
	if (file < 0)
		file = file_open_regular(inside, mapping->inode);
	/* Once the process has gone, the same inode at the same path is the best evidence left. */
	return file < 0 ? file_open_regular(mapping->path, mapping->inode) : file;
}
