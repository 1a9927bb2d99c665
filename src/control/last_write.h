/*
 * The value that whorl last wrote to each cgroup setting, so that it can tell its own value from
 * someone else's, even after a crash. Each setting has a small file of its own, because a quota
 * changes several times a second. `inode` is that of the setting's cgroup.
 */
#pragma once

#include "control/state.h"

/* During a write the setting may hold either value, so both count as whorl's. */
void last_write_save(const struct control_state *state, json_int_t inode, const char *file,
		     const char *before, const char *after);
/* Returns false if there is no record, so that a limit which may be whorl's is still lifted. */
bool last_write_differs(const struct control_state *state, json_int_t inode, const char *file,
			const char *value);
void last_write_forget(const struct control_state *state, json_int_t inode, const char *file);
