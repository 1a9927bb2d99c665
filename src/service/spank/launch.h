/* How the plug-in's processes become `whorl recorder`. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#define MOST_VARIABLES 512
#define MOST_WORDS 272

struct launch {
	const char *program;
	bool tells_failure;
	char *command[MOST_WORDS], *environment[MOST_VARIABLES];
};

struct account {
	uid_t user;
	gid_t group, *groups;
	int group_count;
};

/* For good, from root. */
bool launch_become(const struct account *account);
/* Ends this process. The recorder is no child of its parent, which may wait for all of its own. */
__attribute__((noreturn)) void launch_recorder(const struct launch *launch, int socket);
