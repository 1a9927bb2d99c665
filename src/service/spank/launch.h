/* How the plug-in's processes become `whorl recorder`. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#define MAX_VARIABLES 512
#define MAX_WORDS 272

struct recorder_launch {
	const char *program;
	bool reports_failure;
	char *command[MAX_WORDS], *environment[MAX_VARIABLES];
};

struct job_owner {
	uid_t user;
	gid_t group, *groups;
	int group_count;
};

/* Permanently changes from root to the job's user. */
bool launch_become(const struct job_owner *account);
/*
 * Ends this process. The recorder is detached, since this process's parent may wait for all of its
 * children.
 */
__attribute__((noreturn)) void launch_recorder(const struct recorder_launch *launch, int socket);
