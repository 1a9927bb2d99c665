/* Every change to a cgroup goes through the undo log, so that it can be reverted after a crash. */
#pragma once

#include "control/context.h"
#include "control/state.h"
#include "host/cpu_cgroup.h"

struct undo_entry {
	char *path, *directory, *boot_id;
	json_int_t inode; /* of the directory */
	char *value;	  /* the original; NULL if whorl made the directory and must remove it */
};

typedef ARRAY(struct undo_entry) undo_entry_list;

struct undo_log {
	struct control_context *context;
	const struct control_state *state;
	undo_entry_list entries; /* oldest first */
	char *boot_id;
	pid_t guardian;
	int guardian_pipe; /* the guardian acts when this closes */
};

/*
 * Reverts what an earlier run left behind, and forks a guardian process that does the same if this
 * process is killed.
 */
bool undo_open(struct undo_log *undo, struct control_context *context,
	       const struct control_state *state, struct error *error);
/*
 * Restores every setting that nobody else has changed since. Fails if one cannot be restored; that
 * one stays in the log.
 */
bool undo_close(struct undo_log *undo, struct error *error);

/* False without a state folder, as in a dry run. Nothing here changes a cgroup then. */
static inline bool undo_is_active(const struct undo_log *undo)
{
	return undo->state->folder;
}

/* What to do with a limit that the cgroup already has at the first change. */
enum existing_limit {
	EXISTING_LIMIT_REPLACED, /* the config hands the cgroup to whorl; restored at the end */
	EXISTING_LIMIT_KEPT, /* whorl made the cgroup, so someone else must have set the limit */
};

enum change_outcome {
	CHANGE_FAILED,
	CHANGE_MADE,
	CHANGE_YIELDED, /* someone else's limit stays, until they lift it or restore the original */
};

/* Records the original value and then writes the setting. Skips one that the cgroup lacks. */
enum change_outcome undo_change(struct undo_log *undo, struct setting setting,
				enum existing_limit existing_limit, struct error *error);
/* Whether someone else has written to the setting since whorl's last change. */
bool undo_is_overwritten(const struct undo_log *undo, struct setting setting);
/* Records a directory that whorl made. Restoring removes it, unless a process is still in it. */
bool undo_add_directory(struct undo_log *undo, const char *directory, struct error *error);
/* Reverts the changes to one directory, or to all if it is NULL, newest first. */
void undo_restore(struct undo_log *undo, const char *directory);
