/*
 * A profile is written in a spool folder, where the job does not see it change, and is delivered to
 * its destination once it is complete. A ticket file beside it names the destination, both for
 * readers and in case the recorder is killed.
 */
#pragma once

#include "base/user.h"
#include "capture/output.h"

/* A zeroed one is closed. */
struct delivery {
	struct output output;
	const struct user *owner;
	/* Written by a step's or the daemon's recorder, and so hidden from readers. */
	bool is_of_service;
	char *spooled; /* an empty file, for the recorder to fill */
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
/*
 * From here on, readers can find the profile and it will be delivered. In a folder it is called
 * `name`.
 */
void delivery_set_destination(struct delivery *delivery, const char *name);
/* Reads the destination that a fork of this process has set. False if it set none. */
bool delivery_reload(struct delivery *delivery);
/* Makes another empty file in the spool, to take the profile's place. */
char *delivery_spare(const struct delivery *delivery, struct error *error);
/* Returns the path that it got. After a failure it stays in the spool, for another try. */
char *delivery_complete(const struct delivery *delivery, struct error *error);
/*
 * Delivers whatever was saved of a failed recording, and any profiles that killed recorders left.
 */
void delivery_close(struct delivery *delivery);

/* Delivers what this user's killed recorders left. */
void delivery_recover_abandoned(void);
/*
 * Calls `visit` with each spooled profile that is destined for this file or folder. The profile
 * stays in the spool until this process ends. One whose recorder has died is delivered instead.
 */
void delivery_find(const char *path, void (*visit)(const char *spooled, void *context),
		   void *context);
