/* Forwards each record to its recorder, and to those of the enclosing recordings. */
#pragma once

#include "service/daemon/state.h"

struct record_sink client_sink(struct client *client);
/* Brings up to date the recordings that wait for it, and clears what ended ones have left. */
void daemon_update(struct daemon *daemon);
