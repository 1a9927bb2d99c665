#include "base/user.h"

#include <grp.h>
#include <pwd.h>
#include <stdlib.h>
#include <sys/fsuid.h>
#include <unistd.h>

#include "base/alloc.h"

static struct passwd *find_account(const char *name)
{
	struct passwd *account = getpwnam(name);
	char *end;
	unsigned long number = strtoul(name, &end, 10);

	return account || end == name || *end || number != (uid_t)number ? account
									 : getpwuid(number);
}

bool user_resolve(struct user *user, const char *name, struct error *error)
{
	*user = (struct user){0};
	if (!name && geteuid() == 0)
		name = getenv("SUDO_USER");
	if (!name)
		return true;

	struct passwd *account = find_account(name);

	if (!account) {
		error_set(error, "cannot run as '%s': there is no such user", name);
		return error_remedy(error, "Name an account of this machine with --user.");
	}
	if (account->pw_uid == geteuid())
		return true;
	if (geteuid() != 0) {
		error_set(error, "cannot run as '%s': only root may act for another user", name);
		return error_remedy(error, "Run whorl with sudo, or leave out --user.");
	}
	*user = (struct user){
		.is_other = true,
		.uid = account->pw_uid,
		.gid = account->pw_gid,
		.name = alloc_string(account->pw_name),
		.home = alloc_string(account->pw_dir),
	};
	return true;
}

void user_free(struct user *user)
{
	free(user->name);
	free(user->home);
}

bool user_join_groups(const struct user *user, struct error *error)
{
	if (user->is_other && initgroups(user->name, user->gid))
		return error_system(error, "cannot join the groups of '%s'", user->name);
	return true;
}

void user_enter(const struct user *user)
{
	if (!user->is_other)
		return;
	setfsgid(user->gid);
	setfsuid(user->uid);
}

void user_leave(const struct user *user)
{
	if (!user->is_other)
		return;
	setfsuid(geteuid());
	setfsgid(getegid());
}

bool user_become(const struct user *user)
{
	return !user->is_other ||
	       (!setgid(user->gid) && !setuid(user->uid) && !setenv("HOME", user->home, 1) &&
		!setenv("USER", user->name, 1) && !setenv("LOGNAME", user->name, 1));
}
