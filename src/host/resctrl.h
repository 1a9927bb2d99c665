/* Uses resctrl to limit a group's share of the last-level cache and of the memory bandwidth. */
#pragma once

#define RESCTRL_FOLDER "/sys/fs/resctrl"

/*
 * The schemata that give that share of what the default group has, in each domain. NULL where
 * resctrl is not mounted, or can limit neither.
 */
char *resctrl_schemata(const char *root, double share);
