/*
 * A stand-in for Pyxis. As that does, it moves each task into a user namespace, where it is root,
 * and into another root folder: its argument. With CONTAINER_FAILS set, the task does not start.
 */
#include <fcntl.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <slurm/spank.h>

SPANK_PLUGIN(container, 1)

int slurm_spank_task_init(spank_t spank, int count, char **arguments)
{
	uid_t user = getuid();
	char value[8];

	if (!count || !spank_getenv(spank, "CONTAINER_FAILS", value, sizeof(value)) ||
	    prctl(PR_SET_DUMPABLE, 1) || unshare(CLONE_NEWUSER | CLONE_NEWNS))
		return -1;

	int map = open("/proc/self/uid_map", O_WRONLY | O_CLOEXEC);

	return dprintf(map, "0 %u 1", user) < 0 || chroot(arguments[0]) || chdir("/") ? -1 : 0;
}
