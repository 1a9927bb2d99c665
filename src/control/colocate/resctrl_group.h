/* One resctrl group, which limits the cache and memory bandwidth of all best-effort jobs. */
#pragma once

#include "control/undo.h"

struct resctrl_group {
	const char *root;
	char *directory; /* NULL if there is no group */
	double share;
	bool is_dry_run;
};

/* Makes no group if resctrl is not mounted or has none to spare. */
void resctrl_group_open(struct resctrl_group *group, const char *root, struct undo_log *undo);
/* The group's threads return to the default group. */
void resctrl_group_close(struct resctrl_group *group, struct undo_log *undo);
bool resctrl_group_set(struct resctrl_group *group, double share, struct error *error);
/* Moves all threads of the process into the group. Their children inherit it. */
bool resctrl_group_add(const struct resctrl_group *group, pid_t pid);
