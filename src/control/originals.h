/* Every change to a cgroup goes through here, so that it can be undone, even after a crash. */
#pragma once

#include "control/state.h"
#include "host/controls.h"

struct originals {
	const struct state *state;
	json_t *entries; /* by path */
	char *boot;
	pid_t guardian;
	int lifeline;
};

/*
 * Undoes what an earlier run left, and forks a guardian that does the same if this one is killed.
 * In a dry run, nothing here changes anything.
 */
bool originals_open(struct originals *originals, const struct state *state, struct error *error);
/* Restores all but what someone else has set since. False if something could not be, which then
 * stays on record. */
bool originals_close(struct originals *originals, struct error *error);

/* Whose a limit is that the cgroup has before the first change. */
enum first_limit {
	FIRST_LIMIT_REPLACED, /* it was handed over with the cgroup, and comes back at the end */
	FIRST_LIMIT_KEPT,     /* whorl made the cgroup, so someone else has set it since */
};

enum change_outcome {
	CHANGE_FAILED,
	CHANGE_MADE,
	CHANGE_YIELDED, /* to someone else's limit, until they lift it or put the original back */
};

/* Changes nothing that it could not first record. A setting that the cgroup lacks is passed over.
 */
enum change_outcome originals_change(struct originals *originals, struct setting setting,
				     enum first_limit first_limit, struct error *error);
/* Whether someone else has written to the setting since the last change. */
bool originals_is_overwritten(const struct originals *originals, struct setting setting);
/* The directory is to be removed, if nothing runs in it then. */
bool originals_note_made(struct originals *originals, const char *directory, struct error *error);
void originals_restore(struct originals *originals, const char *directory);
