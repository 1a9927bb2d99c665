/*
 * The recorder's side of showing a running job to other nodes. A helper process does all that uses
 * the shared file system, so that a slow one never holds up the recorder.
 */
#pragma once

#include "capture/recorder.h"

/* It runs as `whorl recorder` with this option, and has a socket as its standard input. */
#define LIVE_OPTION "live"

/* What the helper sends, as one byte. */
enum live_message {
	LIVE_NAME_CODE = 'n',
	LIVE_SAVE = 's', /* and send this back once the profile is committed */
};

/* A zeroed one has not started. */
struct live_helper {
	pid_t pid;
	int socket;
	int64_t next_start_ns;
	bool is_noted, owes_reply;
};

/*
 * Call it after each recorder_tick, once the profile has its destination. It does nothing for a
 * young recording, outside a batch job, or for a profile that the user gave a name.
 */
void live_helper_tick(struct live_helper *helper, struct recorder *recorder);
/* Whether that is the helper or its worker, which are no part of the job. */
bool live_helper_owns(const struct live_helper *helper, pid_t pid);
void live_helper_stop(struct live_helper *helper);
