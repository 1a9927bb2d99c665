/* Forwards each record to its recorder, and to those of the enclosing recordings. */
#pragma once

#include "service/daemon/state.h"

struct record_sink client_sink(struct client *client);
/*
 * Updates the recordings that have asked for it, and clears what ended ones have left in the
 * kernel.
 */
void daemon_update(struct daemon *daemon);
