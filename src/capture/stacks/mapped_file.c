#include "capture/stacks/mapped_file.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <sched.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/message.h"

#define COPY_TIMEOUT_MS 3000
#define REAP_STEP_US 100
#define REAP_STEPS 2000

static bool is_mapped_file(const char *path, uint64_t inode, struct stat *status)
{
	return !stat(path, status) && S_ISREG(status->st_mode) &&
	       (!inode || status->st_ino == inode);
}

/* A file that is built anew often gets the inode of the one that was deleted. */
static bool is_newer_than(const struct stat *status, const struct mapping *mapping)
{
	double age_s = seconds(clock_read_ns(CLOCK_REALTIME) - status->st_mtim.tv_nsec) -
		       status->st_mtim.tv_sec;

	return age_s >= 0 && age_s < seconds(clock_now_ns() - mapping->seen_ns) / CLOCK_RATE;
}

/* A path that leads to the file, or NULL. `is_refused` tells that its file system denies root. */
static char *find_path(pid_t pid, const struct mapping *mapping, struct stat *status,
		       bool *is_refused)
{
	AUTO_FREE char *exact =
		alloc_printf("/proc/%d/map_files/%lx-%lx", pid, mapping->start, mapping->end);

	if (is_mapped_file(exact, 0, status))
		return TAKE(exact);
	*is_refused = errno == EACCES;

	AUTO_FREE char *inside = alloc_printf("/proc/%d/root%s", pid, mapping->path);
	/* Without privilege, this is the only way to a program that has been deleted. */
	AUTO_FREE char *program = alloc_printf("/proc/%d/exe", pid);

	if (is_mapped_file(inside, mapping->inode, status))
		return TAKE(inside);
	if (is_mapped_file(program, mapping->inode, status))
		return TAKE(program);
	/* Once the process has gone, the same inode at the same path is the best evidence left. */
	return is_mapped_file(mapping->path, mapping->inode, status) &&
			       !is_newer_than(status, mapping)
		       ? alloc_string(mapping->path)
		       : NULL;
}

uint64_t mapped_file_version(pid_t pid, const struct mapping *mapping)
{
	struct stat status;
	bool is_refused;
	AUTO_FREE char *path =
		*mapping->path == '/' ? find_path(pid, mapping, &status, &is_refused) : NULL;

	return path ? kept_file_version(&status) : 0;
}

static bool become_owner(pid_t pid)
{
	AUTO_FREE char *status = file_text("/proc/%d/status", pid);
	AUTO_FREE char *user_namespace = alloc_printf("/proc/%d/ns/user", pid);
	uint64_t user, group;

	if (!file_field(status, "Uid", &user) || !file_field(status, "Gid", &group) ||
	    (!geteuid() && setgroups(0, NULL)) || setgid(group) || setuid(user))
		return false;

	AUTO_CLOSE int inside = open(user_namespace, O_RDONLY | O_CLOEXEC);

	/* This fails when the process has no namespace of its own, and is not needed then. */
	setns(inside, CLONE_NEWUSER);
	return true;
}

__attribute__((noreturn)) static void send_copies(pid_t pid, const struct mapping *mapping,
						  int socket)
{
	struct passed passed = {.count = 0};
	struct kept_binary binary;

	if (!become_owner(pid))
		_exit(EXIT_FAILURE);

	AUTO_FREE char *inside = alloc_printf("/proc/%d/root%s", pid, mapping->path);

	kept_binary_init(&binary, file_open_regular(inside, 0), pid, COPY_ALWAYS);
	for (int part = 0; part < BINARY_PART_COUNT; part++)
		if (binary.parts[part].keeping)
			passed.descriptors[passed.count++] = binary.parts[part].descriptor;
	_exit(!message_send(socket, &binary, sizeof(binary), &passed));
}

static void receive_copies(int socket, struct kept_binary *binary)
{
	struct kept_binary sent;
	struct passed passed = {.count = 0};
	size_t used = 0;

	if (message_receive(socket, &sent, sizeof(sent), &passed) != sizeof(sent))
		return;
	for (int part = 0; part < BINARY_PART_COUNT && used < passed.count; part++) {
		if (!sent.parts[part].keeping)
			continue;
		binary->parts[part] = sent.parts[part];
		binary->parts[part].descriptor = passed.descriptors[used++];
		binary->parts[part].path = NULL;
	}
}

/*
 * Copies the files as the process's user, since the FUSE server of a SIF image refuses root, even
 * for an open file. That server may be stopped, and the recorder must not block on it.
 */
static void copy_as_owner(pid_t pid, const struct mapping *mapping, struct kept_binary *binary)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return;

	AUTO_CLOSE int socket = ends[0];
	pid_t child = fork();

	if (!child)
		send_copies(pid, mapping, ends[1]);
	close(ends[1]);
	if (child < 0)
		return;
	if (descriptor_await(socket, COPY_TIMEOUT_MS))
		receive_copies(socket, binary);
	kill(child, SIGKILL);
	for (int step = 0; step < REAP_STEPS && !waitpid(child, NULL, WNOHANG); step++)
		usleep(REAP_STEP_US);
}

void mapped_file_keep(pid_t pid, const struct mapping *mapping, enum copy_policy copying,
		      struct kept_binary *binary)
{
	struct stat status;
	bool is_refused = false;
	AUTO_FREE char *path =
		*mapping->path == '/' ? find_path(pid, mapping, &status, &is_refused) : NULL;
	AUTO_CLOSE int file = path ? file_open_regular(path, status.st_ino) : -1;

	*binary = (struct kept_binary){0};
	if (file >= 0)
		kept_binary_init(binary, file, pid, copying);
	else if (copying != COPY_NEVER && (is_refused || (path && errno == EACCES)))
		copy_as_owner(pid, mapping, binary);
}
