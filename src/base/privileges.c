#include "base/privileges.h"

#include <grp.h>
#include <linux/capability.h>
#include <stdint.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"

#define NOBODY 65534
#define BIT(capability) (1ULL << (capability))
#define TO_BECOME_A_USER (BIT(CAP_SETUID) | BIT(CAP_SETGID))
/* Debian and Ubuntu add levels above this, at which CAP_PERFMON is not enough. */
#define USUAL_PARANOIA 2

static uint64_t permitted(void)
{
	struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
	struct __user_cap_data_struct sets[2] = {0};

	syscall(SYS_capget, &header, sets);
	return sets[0].permitted | (uint64_t)sets[1].permitted << 32;
}

static bool keep(uint64_t wanted)
{
	struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
	uint64_t kept = wanted & permitted();
	struct __user_cap_data_struct sets[2] = {{kept, kept, kept & TO_BECOME_A_USER},
						 {kept >> 32, kept >> 32, 0}};

	/* Otherwise root would regain all capabilities at an exec. */
	return !prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) && !syscall(SYS_capset, &header, sets);
}

bool privileges_keep_needed(bool starts_recorders)
{
	uint64_t paranoia = 0;

	file_number(&paranoia, "/proc/sys/kernel/perf_event_paranoid");
	return keep(BIT(CAP_BPF) | BIT(CAP_PERFMON) |
		    (paranoia > USUAL_PARANOIA ? BIT(CAP_SYS_ADMIN) : 0) |
		    (starts_recorders ? TO_BECOME_A_USER : 0));
}

bool privileges_become(uid_t user, gid_t group)
{
	return !setgroups(0, NULL) && !setresgid(group, group, group) &&
	       !setresuid(user, user, user) && !prctl(PR_SET_DUMPABLE, 0) && keep(0);
}

bool privileges_drop_all(void)
{
	return geteuid() ? !prctl(PR_SET_DUMPABLE, 0) && keep(0)
			 : privileges_become(NOBODY, NOBODY);
}

bool privileges_allow_recorders(void)
{
	return (permitted() & TO_BECOME_A_USER) == TO_BECOME_A_USER;
}
