#include "service/spank/launch.h"

#include <errno.h>
#include <grp.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "service/step/protocol.h"

bool launch_become(const struct job_owner *account)
{
	uid_t user = account->user;
	gid_t group = account->group;

	return !setresuid(0, 0, 0) && !setgroups(account->group_count, account->groups) &&
	       !setresgid(group, group, group) && !setresuid(user, user, user);
}

void launch_recorder(const struct recorder_launch *launch, int socket)
{
	if (fork())
		_exit(0);
	step_take_socket(socket);
	execve(launch->program, launch->command, launch->environment);
	if (launch->reports_failure)
		dprintf(STDERR_FILENO, "whorl: this step is not recorded: cannot run %s: %s\n",
			launch->program, strerror(errno));
	_exit(1);
}
