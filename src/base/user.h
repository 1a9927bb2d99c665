/* The account that a job runs as and that owns its profile. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* A zeroed one stands for whoever runs whorl, and makes every function here do nothing. */
struct user {
	bool is_other;
	uid_t uid;
	gid_t gid;
	char *name, *home;
};

/* The named account; without a name, the one that called sudo; else whoever runs whorl. */
bool user_resolve(struct user *user, const char *name, struct error *error);
void user_free(struct user *user);

/* Joins the account's supplementary groups. Root does not need its own. */
bool user_join_groups(const struct user *user, struct error *error);
/* Between these two, files are opened and made with the account's rights and no more. */
void user_enter(const struct user *user);
void user_leave(const struct user *user);
/* For a child, before exec. Leaves errno set. */
bool user_become(const struct user *user);
