/*
 * What a controller last wrote to a setting, so that it can tell someone else's value from its own,
 * also after a crash. Each setting has a small file, since a quota changes several times a second.
 */
#pragma once

#include "control/state.h"

/* `inode` is that of the setting's cgroup. While it is being written, it may have either value. */
void last_write_save(const struct state *state, json_int_t inode, const char *file,
		     const char *before, const char *after);
/* False if there is no record, so that a limit which may be the controller's is still lifted. */
bool last_write_differs(const struct state *state, json_int_t inode, const char *file,
			const char *value);
void last_write_forget(const struct state *state, json_int_t inode, const char *file);
