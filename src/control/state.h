/* The state folder, which holds what must survive a crash. One controller uses it at a time. */
#pragma once

#include "base/error.h"
#include "model/json.h"

#define STATE_SCHEMA 1

/* A dry run leaves this zeroed: it then loads and saves nothing. */
struct control_state {
	char *folder;
	int lock;
};

bool state_open(struct control_state *state, const char *folder, struct error *error);
void state_close(struct control_state *state);
/* Returns the object in NAME.json, or an empty one if there is no such file. */
json_t *state_load(const struct control_state *state, const char *name, struct error *error);
bool state_save(const struct control_state *state, const char *name, json_t *object,
		struct error *error);
/* A hash of the folder's path. It goes into the names of the cgroups that this controller makes. */
unsigned state_id(const struct control_state *state);
