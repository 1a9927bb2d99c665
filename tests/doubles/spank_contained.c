/*
 * A stand-in for SlurmdParameters=contain_spank, which Slurm has from 24.05. It is listed in place
 * of the plug-in that its first argument names, and calls that one's hooks as such a Slurm does:
 * three of them in a process that shares slurmstepd's memory and has a copy of its descriptors.
 */
#include <dlfcn.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <sys/wait.h>

#include <slurm/spank.h>

SPANK_PLUGIN(whorl, 1)

struct call {
	const char *hook;
	spank_t spank;
	int count;
	char **arguments;
};

static int directly(void *context)
{
	const struct call *call = context;
	spank_f *hook = dlsym(dlopen(call->arguments[0], RTLD_LAZY), call->hook);

	return hook ? hook(call->spank, call->count - 1, call->arguments + 1) : ESPANK_SUCCESS;
}

static int contained(void *call)
{
	static _Alignas(16) char stack[1 << 20];
	int status = -1;

	waitpid(clone(directly, stack + sizeof(stack), CLONE_VM | SIGCHLD, call), &status, 0);
	return status ? -1 : ESPANK_SUCCESS;
}

#define PASS_ON(name, how)                                                                         \
	int slurm_spank_##name(spank_t spank, int count, char **arguments)                         \
	{                                                                                          \
		return how(&(struct call){"slurm_spank_" #name, spank, count, arguments});         \
	}

PASS_ON(init, directly)
PASS_ON(init_post_opt, directly)
PASS_ON(user_init, contained)
PASS_ON(task_init_privileged, directly)
PASS_ON(task_post_fork, contained)
PASS_ON(task_init, directly)
PASS_ON(task_exit, contained)
PASS_ON(exit, directly)
