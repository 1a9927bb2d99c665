/* Identifies a client's processes by pidfd, which is safe against PID reuse. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

/* A cgroup of version 2. */
struct cgroup_scope {
	char *path; /* as /proc/PID/cgroup has it; NULL for the whole node */
	uint64_t id;
};

bool cgroup_scope_find(struct cgroup_scope *scope, const char *name, struct error *error);
bool cgroup_scope_contains(const struct cgroup_scope *scope, pid_t pid);

/*
 * The PID of a live process within the scope, or 0. Unless `user` is root, the process must be
 * theirs.
 */
pid_t peer_process(int pidfd, uid_t user, const struct cgroup_scope *scope);
