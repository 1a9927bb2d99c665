/*
 * A profile is written in a spool, where the job does not see it change, and goes to its folder
 * once, whole. A ticket beside it names that folder, for readers and in case the recorder is
 * killed.
 */
#pragma once

#include "base/user.h"
#include "capture/output.h"

/* All zeroes is a closed one. */
struct delivery {
	struct output output;
	const struct user *owner;
	bool is_of_service; /* a step's or the daemon's, which no reader is shown */
	char *spooled;	    /* an empty file, for the recorder to fill */
	char *ticket_path;
	int ticket; /* locked while the recorder, or a fork of it, lives */
};

/* `named` is what -o gave, or NULL. Fails if the profile could not go there. */
bool delivery_open(struct delivery *delivery, const char *named, const struct user *owner,
		   struct error *error);
/* For a service, whose job runs whatever becomes of the profile. The folder may be made later. */
bool delivery_open_for(struct delivery *delivery, const char *folder, const struct user *owner,
		       struct error *error);
void delivery_redirect(struct delivery *delivery, const char *folder);
/* From here on the profile is found, and delivered. In a folder it gets `name`. */
void delivery_set_destination(struct delivery *delivery, const char *name);
/* Takes on the address that a fork of this process gave it. False if that gave none. */
bool delivery_reload(struct delivery *delivery);
/* Makes another empty file in the spool, to take the profile's place. */
char *delivery_spare(const struct delivery *delivery, struct error *error);
/* Returns the path that it got. After a failure it stays in the spool, for another try. */
char *delivery_complete(const struct delivery *delivery, struct error *error);
/* Delivers what was saved of a recording that failed, and what killed recorders left. */
void delivery_close(struct delivery *delivery);

/* Delivers what this user's killed recorders left. */
void delivery_recover_abandoned(void);
/*
 * Calls `visit` with each profile in a spool that is on its way to this file, or into this folder.
 * It stays there until this process ends. Those whose recorder is gone are delivered instead.
 */
void delivery_find(const char *path, void (*visit)(const char *spooled, void *context),
		   void *context);
