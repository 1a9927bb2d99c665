/* The folder in which a controller keeps what must outlast it. One uses it at a time. */
#pragma once

#include "model/legacy.h"

#define STATE_SCHEMA 1

/* All zeroes is that of a dry run, which keeps nothing. */
struct state {
	char *folder;
	int lock;
};

bool state_open(struct state *state, const char *folder, struct error *error);
void state_close(struct state *state);
/* An object, which is empty if there is no such file. */
json_t *state_load(const struct state *state, const char *name, struct error *error);
bool state_save(const struct state *state, const char *name, json_t *object, struct error *error);
/* Tells what this controller made from what others did. */
unsigned state_mark(const struct state *state);
