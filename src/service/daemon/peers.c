#include "service/daemon/peers.h"

#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/message.h"
#include "base/text.h"
#include "host/mounts.h"

static bool look_below(struct cgroup_scope *scope, const struct mount_entry *mount,
		       const char *name)
{
	AUTO_FREE char *given = text_path_is_within(name, "/sys/fs/cgroup")
					? alloc_string(name)
					: alloc_printf("%s/%s", mount->point, name);
	AUTO_FREE char *folder = realpath(given, NULL);
	struct stat status;

	if (!folder || !text_path_is_within(folder, mount->point) || stat(folder, &status) ||
	    !S_ISDIR(status.st_mode))
		return false;
	scope->path = alloc_printf("%s%s", strcmp(mount->root, "/") ? mount->root : "",
				   folder + strlen(mount->point));
	scope->id = status.st_ino;
	return true;
}

bool cgroup_scope_find(struct cgroup_scope *scope, const char *name, struct error *error)
{
	CLEANUP(mount_table_free)
	struct mount_table mounts = mount_table_parse(file_text("/proc/self/mountinfo"));

	array_each (mount, &mounts.entries)
		if (!strcmp(mount->type, "cgroup2") && look_below(scope, mount, name))
			return true;
	error_set(error, "no cgroup of version 2 is named '%s'", name);
	return error_remedy(error, "Give a folder of the cgroup2 file system, or a path as shown "
				   "in the 0:: line of /proc/PID/cgroup.");
}

bool cgroup_scope_contains(const struct cgroup_scope *scope, pid_t pid)
{
	AUTO_FREE char *text = scope->path ? file_text("/proc/%d/cgroup", pid) : NULL;
	/* A cgroup's name cannot hold a newline, and this is the last line. */
	const char *line = text && strrchr(text, '\n') ? strrchr(text, '\n') + 1 : text;

	return !scope->path ||
	       (line && text_starts_with(line, "0::") &&
		(!*scope->path || text_path_is_within(line + strlen("0::"), scope->path)));
}

pid_t peer_process(int pidfd, uid_t user, const struct cgroup_scope *scope)
{
	AUTO_FREE char *about = file_text("/proc/self/fdinfo/%d", pidfd);
	uint64_t pid;

	if (!file_field(about, "Pid", &pid) || !pid || pid > INT32_MAX)
		return 0;

	AUTO_FREE char *status = user ? file_text("/proc/%d/status", (pid_t)pid) : NULL;
	AUTO_FREE char *theirs = alloc_printf("\nUid:\t%u\t%u\t%u\t", user, user, user);

	/* The process is still alive after these were read, so they were its own. */
	return (!user || (status && strstr(status, theirs))) && cgroup_scope_contains(scope, pid) &&
			       !descriptor_await(pidfd, 0)
		       ? (pid_t)pid
		       : 0;
}
