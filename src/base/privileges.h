/* Gives up what the daemon and its children do not need. Call these while there is one thread. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* What the probes need, and with `starts_recorders` the right to become a user. Sets errno. */
bool privileges_keep_needed(bool starts_recorders);
/* Keeps no capability, and no other group. The user cannot then trace the process. Sets errno. */
bool privileges_become(uid_t user, gid_t group);
/* The same, for whoever it is now; root becomes nobody. */
bool privileges_drop_all(void);
/* Whether it may become a user. */
bool privileges_allow_recorders(void);
