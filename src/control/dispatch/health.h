/* Takes a failed back end out of use until it accepts a connection again. */
#pragma once

#include <event2/event.h>

#include "control/dispatch/routes.h"

/* Activates `revived` when the back end is up again. */
void health_note_failure(struct upstream *upstream, struct event *revived, const char *reason);
void health_close(struct upstream *upstream);
