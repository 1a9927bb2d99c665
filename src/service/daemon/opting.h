/* Starts a recorder, as the owner, for a process that has opted in with WHORL=1. */
#pragma once

#include "service/daemon/state.h"

struct record_sink daemon_greet(const struct record *first, const struct terms *terms,
				void *context);
