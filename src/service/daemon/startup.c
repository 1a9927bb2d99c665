#include "service/daemon/startup.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/privileges.h"
#include "base/thread.h"
#include "service/daemon/opt_in.h"
#include "service/shared_folder.h"

/* Of a user's memory, a half is for records that wait, and the rest for the kernel's tables. */
#define OPEN_FILES_SHARE 0.4
#define LINKS_SHARE 0.01
#define LINK_ENTRY_BYTES 160
#define INODES_SHARE 0.01
#define INODE_ENTRY_BYTES 112
#define MIN_ENTRIES 1024
#define MAX_ENTRIES 1000000

int daemon_take_socket_path(const char *path, struct error *error)
{
	AUTO_FREE char *folder = file_folder_of(path), *lock_path = alloc_printf("%s.lock", path);
	struct stat status;

	file_make_folders(folder);

	int lock = open(lock_path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);

	if (lock >= 0 && flock(lock, LOCK_EX | LOCK_NB))
		error_set(error, "another daemon serves '%s'", path);
	else if (lock < 0)
		error_system(error, "cannot listen at '%s'", path);
	else if (!lstat(path, &status) && !S_ISSOCK(status.st_mode))
		error_set(error, "cannot listen at '%s': the file exists, and is not a socket",
			  path);
	else
		return lock;
	error_remedy(error, "Name another path with --socket.");
	close_descriptor(&lock);
	return -1;
}

bool daemon_listen(struct daemon *daemon, struct error *error)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	const char *path = daemon->options->socket_path;
	/* Every user may connect. */
	mode_t before = umask(0111);

	daemon->listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	unlink(path);
	errno = ENAMETOOLONG;

	bool is_listening = snprintf(address.sun_path, sizeof(address.sun_path), "%s", path) <
				    (int)sizeof(address.sun_path) &&
			    !bind(daemon->listener, (struct sockaddr *)&address, sizeof(address)) &&
			    !listen(daemon->listener, SOMAXCONN);

	umask(before);
	if (is_listening)
		return true;
	error_system(error, "cannot listen at '%s'", path);
	return error_remedy(error, "Name another path with --socket.");
}

static uint32_t entries_in(double bytes, size_t entry_bytes)
{
	return fmin(fmax(bytes / entry_bytes, MIN_ENTRIES), MAX_ENTRIES);
}

/*
 * The folder must be root's or the daemon's, since an owner can remove any file in it. If others
 * may write to it, it gets the sticky bit.
 */
static bool prepare_shared_folder(const char *pattern, struct error *error)
{
	AUTO_FREE char *folder = alloc_copy(pattern, shared_folder_length(pattern) ?: 1);
	struct stat status;

	if (!shared_folder_make(pattern) || stat(folder, &status)) {
		error_system(error, "cannot make '%s' for --opt-in", folder);
	} else if (!S_ISDIR(status.st_mode)) {
		error_set(error, "cannot use '%s' for --opt-in: it is not a folder", folder);
	} else if (status.st_uid && status.st_uid != geteuid()) {
		error_set(error,
			  "cannot use '%s' for --opt-in: its owner, user %u, could remove others' "
			  "profiles or keep them out",
			  folder, status.st_uid);
	} else if (status.st_mode & (S_IWGRP | S_IWOTH) && !(status.st_mode & S_ISVTX) &&
		   chmod(folder, (status.st_mode & ALLPERMS) | S_ISVTX)) {
		error_set(error,
			  "cannot use '%s' for --opt-in: users could remove each other's profiles",
			  folder);
	} else {
		if (!strstr(pattern, "%u") && !(status.st_mode & (S_IWGRP | S_IWOTH)))
			log_warning("only its owner can write profiles to '%s'; give it mode 1777",
				    folder);
		return true;
	}
	return error_remedy(error, "Name a new folder, or give this one to root with mode 1777.");
}

bool daemon_load_probes(struct daemon *daemon, struct error *error)
{
	const struct daemon_options *options = daemon->options;

	if (options->opted_in_folder && !privileges_allow_recorders()) {
		error_set(
			error,
			"cannot offer --opt-in: the daemon may not start recorders as other users");
		return error_remedy(
			error,
			"Give it CAP_SETUID and CAP_SETGID, as the drop-in opt-in.conf does.");
	}
	if (options->opted_in_folder && !prepare_shared_folder(options->opted_in_folder, error))
		return false;
	file_allow_many();
	thread_raise_priority();
	if (!privileges_keep_needed(options->opted_in_folder))
		return error_system(error, "cannot drop capabilities");
	daemon->sharing = (struct sharing){
		{[TABLE_OPEN_FILES] = entries_in(options->max_bytes * OPEN_FILES_SHARE,
						 sizeof(struct open_file)),
		 [TABLE_LINKS] = entries_in(options->max_bytes * LINKS_SHARE, LINK_ENTRY_BYTES),
		 [TABLE_INODES] = entries_in(options->max_bytes * INODES_SHARE, INODE_ENTRY_BYTES)},
		options->opted_in_folder ? (int)level_scope(options->opted_in_level) : NO_OPT_IN,
		daemon->scope.id};
	daemon->probes = probes_load_shared(&daemon->sharing,
					    options->opted_in_folder ? daemon_admit_opted_in : NULL,
					    daemon, error);
	if (!daemon->probes && error->number == 0 && geteuid() != 0)
		error_remedy(error, "It needs CAP_BPF and CAP_PERFMON: start it as root, or with "
				    "its systemd unit.");
	return daemon->probes;
}

void daemon_announce(const struct daemon *daemon)
{
	for (int hook = 0; hook < HOOK_COUNT; hook++) {
		const char *why = probes_absence(
			daemon->probes, hook == HOOK_SOCKET_LENGTHS ? LEVEL_LIGHT : LEVEL_TRACE,
			hook);

		if (why && hooks[hook].programs[0])
			log_warning("%s, so %s", why, hooks[hook].without);
	}
	fprintf(stderr, "whorl: serving %s\n", daemon->options->socket_path);
}
